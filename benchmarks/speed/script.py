"""What someone would write in place of the command line: read the file, and call the peer.

python -m benchmarks.speed.script WORK PEER RESAMPLES FILE
"""

import sys

from benchmarks.speed.works import WORKS

if __name__ == "__main__":
    work, peer, resamples, file = sys.argv[1:]
    WORKS[work].peers[peer]({"data": file}, int(resamples))

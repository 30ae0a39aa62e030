-- session:DIGEST  hash  a browser's session, which expires by itself

function ops.start(a)
  write_even_if_full()
  call('HSET', P .. a.key, 'open', 1)
  call('PEXPIRE', P .. a.key, a.ttl)
end

function ops.stop(a) call('DEL', P .. a.key) end

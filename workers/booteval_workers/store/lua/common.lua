-- Shared by every script. ARGV holds the operation's name, its arguments as JSON, then fields and values.
-- connection.py puts Celery's messages and RECORD_FIELDS in front, and room, summaries and leases.lua behind.
--
-- job:ID      hash   the record                       dataset:ID   hash  summary and columns
-- work:ID     hash   its request and its chunks       expiry       zset  what to remove, by time
-- todo:ID     zset   its units that nobody holds      stored       hash  bytes by owner
-- files:ID    hash   its downloads                    downloads:O  zset  an owner's jobs with files, by expiry
-- jobs:OWNER  zset   ids in order of arrival          active       hash  unfinished jobs by owner
-- lane:L      zset   a lane's owners, by last turn    unfinished   zset  ids by time of arrival
-- lane:L:O    zset   an owner's jobs in that lane     closing      zset  succeeded jobs whose files are due
-- wake:Q      list   Celery's messages for a queue    held         hash  process -> its unit
-- workers     zset   "release name" -> end of lease   leases       zset  process -> end of its lease
-- calls       zset   outgoing calls, by time due      idle:Q:R     zset  a release's idle processes, by time
--
-- After a torn write Redis may replay only the start of a script. Writes are ordered so that the audit in
-- upkeep.lua can find the job and carry on from any such start.

local P = 'booteval:'
local FORMAT = 1 -- a record states the oldest format that holds it
local PACKED_FORMAT = 2 -- a job whose result is compressed
local LEASE = 6000
local MAX_LOOSE_BYTES = 256 * 2 ^ 20
local MAX_ANNOUNCED_BYTES = 65536
local DURATION_BUCKETS = { 0.01, 0.1, 1, 10, 60, 600, 3600 }
local QUEUES = { 'short', 'long' }

local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local ops = {}

local function job_key(id) return P .. 'job:' .. id end
local function lane_key(lane) return P .. 'lane:' .. lane end

-- A job waits in a lane of its queue. Releases up to commit 97ca1dd use the lane that is called as the queue is, and
-- their workers fail any job that they do not understand. So later releases use a second lane, which those never see.
local function second_lane(queue) return queue .. '-2' end
local function lanes_of(queue) return { queue, second_lane(queue) } end
local function queue_of(lane) return string.match(lane, '%a+') end
local function has_waiting_jobs(queue) return call('EXISTS', lane_key(queue), lane_key(second_lane(queue))) > 0 end

local function refuse(code) return redis.error_reply('REFUSED ' .. code) end
local function count(name, amount) call('HINCRBY', P .. 'counters', name, amount or 1) end

local function fields(key, ...)
  local names, record = { ... }, {}
  for i, value in ipairs(call('HMGET', key, ...)) do record[names[i]] = value end
  return record
end

-- A full Redis stops a script only at its first write. Accepted work must still be able to end.
local function write_even_if_full() call('DEL', P .. 'nothing') end

local function store_fields(key)
  for i = 3, #ARGV, 2 do call('HSET', key, ARGV[i], ARGV[i + 1]) end
end

local function charge(key, owner, field, bytes)
  call('HINCRBY', key, field, bytes)
  call('HINCRBY', P .. 'stored', owner, bytes)
end

local function refund(key, owner, field)
  local bytes = tonumber(call('HGET', key, field)) or 0
  if bytes > 0 then charge(key, owner, field, -bytes) end
end

-- By how many a script has changed the waiting units: of each queue, and of each job. See `post` in leases.lua.
local owed, added = {}, {}
local function owe(lane, units) owed[queue_of(lane)] = (owed[queue_of(lane)] or 0) + units end

local function withdraw(id, job)
  local lane = lane_key(job.lane)
  call('ZREM', lane .. ':' .. job.owner, id)
  if call('EXISTS', lane .. ':' .. job.owner) == 0 then call('ZREM', lane, job.owner) end
end

-- List a job in its queue exactly while it has a unit to hand out. Chunks wait while unfolded sums are large.
local function offer(id)
  local job = fields(job_key(id), 'owner', 'lane', 'rank', 'loose', 'frontier')
  local unit = call('ZRANGE', P .. 'todo:' .. id, 0, 0)[1]
  local chunk = tonumber(unit)
  if not unit or (chunk and chunk > tonumber(job.frontier) and tonumber(job.loose) > MAX_LOOSE_BYTES) then
    return withdraw(id, job)
  end
  call('ZADD', lane_key(job.lane) .. ':' .. job.owner, job.rank, id)
  call('ZADD', lane_key(job.lane), 'NX', now, job.owner)
  return true
end

local function add_unit(id, unit)
  added[id] = (added[id] or 0) + call('ZADD', P .. 'todo:' .. id, tonumber(unit) or -1, unit)
end

local function drop_units(id, lane)
  local units = call('ZCARD', P .. 'todo:' .. id)
  if units > 0 then owe(lane, -units) end
  call('UNLINK', P .. 'todo:' .. id)
end

local function is_open(id) return call('HEXISTS', job_key(id), 'open') == 1 end

-- A dataset that jobs still need is only hidden; the last of them removes it.
local function drop_dataset(id)
  local key = P .. 'dataset:' .. id
  local dataset = fields(key, 'owner', 'users')
  call('ZREM', P .. 'expiry', 'dataset:' .. id)
  if not dataset.owner then return end
  call('ZREM', P .. 'datasets:' .. dataset.owner, id)
  if tonumber(dataset.users) > 0 then return call('HSET', key, 'deleted', 1) end
  refund(key, dataset.owner, 'bytes')
  call('UNLINK', key)
end

local function touch_dataset(id)
  local key = P .. 'dataset:' .. id
  local expires = now + call('HGET', key, 'ttl')
  call('HSET', key, 'expires', expires)
  call('ZADD', P .. 'expiry', expires, 'dataset:' .. id)
end

local function shown(id) return { id, unpack(call('HMGET', job_key(id), unpack(RECORD_FIELDS))) } end

-- Wake the job's long polls. A small record goes along, a field to a line, and saves them a read.
local function announce(id)
  local lines = call('HSTRLEN', job_key(id), 'result') < MAX_ANNOUNCED_BYTES and shown(id) or { id }
  for i = 1, #lines do lines[i] = lines[i] or '' end
  redis.pcall('PUBLISH', P .. 'changed', table.concat(lines, '\n')) -- without the right, the API polls
end

-- Free all that a job needed only in order to run.
local function close(id)
  local key = job_key(id)
  if call('HDEL', key, 'open') == 0 then return end
  local job = fields(key, 'owner', 'lane', 'datasets')
  withdraw(id, job)
  drop_units(id, job.lane)
  call('UNLINK', P .. 'work:' .. id)
  if call('HEXISTS', key, 'file_bytes') == 0 then call('UNLINK', P .. 'files:' .. id) end
  call('ZREM', P .. 'closing', id)
  refund(key, job.owner, 'input_bytes')
  refund(key, job.owner, 'chunk_bytes')
  for dataset in string.gmatch(job.datasets, '%S+') do
    local dataset_key = P .. 'dataset:' .. dataset
    call('HINCRBY', dataset_key, 'users', -1)
    if call('HEXISTS', dataset_key, 'deleted') == 1 then drop_dataset(dataset) else touch_dataset(dataset) end
  end
end

local function schedule_call(id, handler, payload, job, trace)
  if call('ZSCORE', P .. 'calls', id) then return end
  call('HSET', P .. 'call:' .. id, 'format', FORMAT, 'handler', handler, 'payload', payload, 'job', job, 'attempts', 0,
    'trace', trace or '')
  call('ZADD', P .. 'calls', now, id)
end

local function leave_queue(id, owner)
  if call('ZREM', P .. 'unfinished', id) == 1 then call('HINCRBY', P .. 'active', owner, -1) end
end

-- What follows from a job's last status. A success stays open for its downloads.
local function wind_up(id)
  local job = fields(job_key(id), 'owner', 'status', 'expires', 'on_end', 'trace')
  if job.status == 'succeeded' then call('ZADD', P .. 'closing', now, id) else close(id) end
  call('ZADD', P .. 'expiry', job.expires, 'job:' .. id)
  for handler, payload in pairs(cjson.decode(job.on_end)) do
    schedule_call(id .. ':' .. handler, handler, payload, id, job.trace)
  end
  leave_queue(id, job.owner)
  announce(id)
end

-- Give an unfinished job its last status, with any more fields and values, and count it.
local function conclude(id, status, ...)
  local key = job_key(id)
  local job = fields(key, 'finished', 'created', 'result_ttl')
  if job.finished then return close(id) end
  call('HSET', key, 'status', status, 'finished', now, 'expires', now + job.result_ttl, ...)
  wind_up(id)
  local milliseconds, bucket = now - job.created, '+Inf'
  for i = #DURATION_BUCKETS, 1, -1 do
    if milliseconds <= DURATION_BUCKETS[i] * 1000 then bucket = DURATION_BUCKETS[i] end
  end
  count('ended:' .. status)
  count('duration:' .. bucket)
  count('milliseconds', milliseconds)
end

local function fail(id, problem) conclude(id, 'failed', 'error', problem) end

local function drop_files(id)
  local owner = call('HGET', job_key(id), 'owner')
  call('UNLINK', P .. 'files:' .. id)
  if owner then
    refund(job_key(id), owner, 'file_bytes')
    call('ZREM', P .. 'downloads:' .. owner, id)
  end
  call('ZREM', P .. 'expiry', 'files:' .. id)
end

local function drop_job(id)
  local key = job_key(id)
  local job = fields(key, 'owner', 'idempotency')
  call('ZREM', P .. 'expiry', 'job:' .. id)
  if not job.owner then return end
  leave_queue(id, job.owner)
  close(id)
  drop_files(id)
  refund(key, job.owner, 'bytes')
  call('ZREM', P .. 'jobs:' .. job.owner, id)
  call('HDEL', P .. 'idempotency', job.idempotency)
  call('UNLINK', key)
end

local function holding(process)
  local held = call('HGET', P .. 'held', process)
  if held then return string.match(held, '(%S+) (%S+) (%S+)') end
end

-- The owners whose jobs some process is working on.
local function served_owners()
  local owners = {}
  for _, held in ipairs(call('HVALS', P .. 'held')) do
    owners[call('HGET', job_key(string.match(held, '%S+')), 'owner')] = true
  end
  return owners
end

local function live_workers() return call('ZRANGEBYSCORE', P .. 'workers', now, '+inf') end

-- Forget all that has been computed for a job, and whoever is computing it.
local function unplan(id)
  local key, work = job_key(id), P .. 'work:' .. id
  drop_units(id, call('HGET', key, 'lane'))
  for _, process in ipairs(call('HKEYS', P .. 'held')) do
    if holding(process) == id then call('HDEL', P .. 'held', process) end
  end
  for _, field in ipairs(call('HKEYS', work)) do
    if not string.find(field, '^request') then call('HDEL', work, field) end
  end
  refund(key, call('HGET', key, 'owner'), 'chunk_bytes')
  call('HDEL', key, 'plan', 'chunks', 'folding')
end

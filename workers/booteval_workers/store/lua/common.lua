-- Shared by every script. ARGV holds the operation's name, its arguments as JSON, then fields and values.
-- connection.py puts WAKE_MESSAGE and RECORD_FIELDS in front.
--
-- job:ID      hash   the record                       dataset:ID  hash  summary and columns
-- work:ID     hash   its request and its chunks       expiry      zset  what to remove, by time
-- todo:ID     zset   its units that nobody holds      stored      hash  bytes by owner
-- files:ID    hash   its downloads                    active      hash  unfinished jobs by owner
-- jobs:OWNER  zset   ids in order of arrival          unfinished  zset  ids by time of arrival
-- lane:L      zset   owners with work, by last turn   held        hash  process -> its unit
-- lane:L:O    zset   an owner's jobs with work        leases      zset  process -> end of its lease
-- wake:L      list   Celery's queue                   calls       zset  outgoing calls, by time due

local P = 'booteval:'
local FORMAT = 1
local LEASE = 6000
local MAX_LOOSE_BYTES = 256 * 2 ^ 20
local MAX_ANNOUNCED_BYTES = 65536
local DURATION_BUCKETS = { 0.01, 0.1, 1, 10, 60, 600, 3600 }
local LANES = { 'short', 'long' }

local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local ops = {}

local function job_key(id) return P .. 'job:' .. id end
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

-- Keep one Celery message waiting while a lane has work. Whoever takes it leaves the next.
local function wake(lane)
  local queue = P .. 'wake:' .. lane
  if call('EXISTS', P .. 'lane:' .. lane) == 1 and call('EXISTS', queue) == 0 then
    call('LPUSH', queue, WAKE_MESSAGE)
  end
end

local function withdraw(id, job)
  local lane = P .. 'lane:' .. job.lane
  call('ZREM', lane .. ':' .. job.owner, id)
  if call('EXISTS', lane .. ':' .. job.owner) == 0 then call('ZREM', lane, job.owner) end
end

-- List a job in its lane exactly while it has a unit to hand out. Chunks wait while unfolded sums are large.
local function offer(id)
  local job = fields(job_key(id), 'owner', 'lane', 'rank', 'loose', 'frontier')
  local unit = call('ZRANGE', P .. 'todo:' .. id, 0, 0)[1]
  local chunk = tonumber(unit)
  if not unit or (chunk and chunk > tonumber(job.frontier) and tonumber(job.loose) > MAX_LOOSE_BYTES) then
    return withdraw(id, job)
  end
  call('ZADD', P .. 'lane:' .. job.lane .. ':' .. job.owner, job.rank, id)
  call('ZADD', P .. 'lane:' .. job.lane, 'NX', now, job.owner)
end

local function add_unit(id, unit) call('ZADD', P .. 'todo:' .. id, tonumber(unit) or -1, unit) end
local function is_open(id) return call('HEXISTS', job_key(id), 'open') == 1 end

-- A dataset that jobs still need is only hidden; the last of them removes it.
local function drop_dataset(id)
  local key = P .. 'dataset:' .. id
  local dataset = fields(key, 'owner', 'users')
  call('ZREM', P .. 'expiry', 'dataset:' .. id)
  if not dataset.owner then return end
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
  call('PUBLISH', P .. 'changed', table.concat(lines, '\n'))
end

-- Free all that a job needed only in order to run.
local function close(id)
  local key = job_key(id)
  if call('HDEL', key, 'open') == 0 then return end
  local job = fields(key, 'owner', 'lane', 'datasets')
  withdraw(id, job)
  call('UNLINK', P .. 'todo:' .. id, P .. 'work:' .. id)
  refund(key, job.owner, 'input_bytes')
  for dataset in string.gmatch(job.datasets, '%S+') do
    local dataset_key = P .. 'dataset:' .. dataset
    call('HINCRBY', dataset_key, 'users', -1)
    if call('HEXISTS', dataset_key, 'deleted') == 1 then drop_dataset(dataset) else touch_dataset(dataset) end
  end
end

local function schedule_call(id, handler, payload, job)
  if call('ZADD', P .. 'calls', 'NX', now, id) == 0 then return end
  call('HSET', P .. 'call:' .. id, 'format', FORMAT, 'handler', handler, 'payload', payload, 'job', job, 'attempts', 0)
end

local function leave_queue(id, owner)
  if call('ZREM', P .. 'unfinished', id) == 1 then call('HINCRBY', P .. 'active', owner, -1) end
end

-- Give an unfinished job its last status, and tell whoever waits. A success stays open for its downloads.
local function conclude(id, status, problem)
  local key = job_key(id)
  local job = fields(key, 'owner', 'finished', 'created', 'result_ttl', 'on_end')
  if status ~= 'succeeded' then close(id) end
  if job.finished then return end
  call('HSET', key, 'status', status, 'finished', now, 'expires', now + job.result_ttl)
  if problem then call('HSET', key, 'error', problem) end
  call('ZADD', P .. 'expiry', now + job.result_ttl, 'job:' .. id)
  leave_queue(id, job.owner)
  for handler, payload in pairs(cjson.decode(job.on_end)) do
    schedule_call(id .. ':' .. handler, handler, payload, id)
  end
  local bucket = '+Inf'
  for i = #DURATION_BUCKETS, 1, -1 do
    if now - job.created <= DURATION_BUCKETS[i] * 1000 then bucket = DURATION_BUCKETS[i] end
  end
  count('ended:' .. status)
  count('duration:' .. bucket)
  count('milliseconds', now - job.created)
  announce(id)
end

local function drop_files(id)
  call('ZREM', P .. 'expiry', 'files:' .. id)
  if call('UNLINK', P .. 'files:' .. id) == 1 then
    refund(job_key(id), call('HGET', job_key(id), 'owner'), 'file_bytes')
  end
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

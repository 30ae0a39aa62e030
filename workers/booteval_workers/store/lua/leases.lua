-- How units reach processes: Celery's messages, and the lease that a process gets on a unit.

local MAX_MESSAGES = 20000 -- in one queue: each takes about 700 bytes
local FRESH = 2000 -- a lease that was renewed this recently shows that the process's worker is alive

local function wake_key(queue) return P .. 'wake:' .. queue end
local function idle_key(queue, release) return P .. 'idle:' .. queue .. ':' .. release end

-- Make a queue hold a message for each waiting unit. A beat corrects what other releases or lost writes upset.
local function post(queue, change)
  local key = wake_key(queue)
  if not has_waiting_jobs(queue) then return call('DEL', key) end
  local length = call('LLEN', key)
  local missing = math.max(1, math.min(length + change, MAX_MESSAGES)) - length
  if missing < 0 then call('LTRIM', key, -missing, -1) end
  while missing > 0 do
    local batch = {}
    for i = 1, math.min(missing, 1000) do batch[i] = MESSAGES[queue] end
    call('LPUSH', key, unpack(batch))
    missing = missing - #batch
  end
end

local function waiting_units(queue)
  local units = 0
  for _, lane in ipairs(lanes_of(queue)) do
    for _, owner in ipairs(call('ZRANGE', lane_key(lane), 0, -1)) do
      for _, id in ipairs(call('ZRANGE', lane_key(lane) .. ':' .. owner, 0, -1)) do
        units = units + call('ZCARD', P .. 'todo:' .. id)
      end
    end
  end
  return units
end

local function hold(process, id, unit, ticket) call('HSET', P .. 'held', process, id .. ' ' .. unit .. ' ' .. ticket) end

-- What a process needs in order to run a unit.
local function described(id, unit)
  local job = fields(job_key(id), 'format', 'columns', 'plan', 'folded', 'frontier', 'trace', 'release')
  local stored = unit == 'plan' and call('HMGET', P .. 'work:' .. id, 'request', 'request/0') or {}
  return { id, unit, job.format, job.columns, job.plan, job.folded, job.frontier, stored[1] == '1' and stored[2],
    job.trace, job.release }
end

-- The process that fell idle last has the warmest caches.
local function idle_process(queue, release)
  while true do
    local process = call('ZPOPMAX', idle_key(queue, release))[1]
    if not process then return end
    local lease = tonumber(call('ZSCORE', P .. 'leases', process)) or 0
    if lease > now + LEASE - FRESH and not holding(process) then return process end
  end
end

-- Lease a new job to an idle process of the API's release, and send it there. That saves a claim and its
-- write to disk. It is done only while nothing waits, so it passes nobody.
local function hand_over(id, queue, release)
  local process = not has_waiting_jobs(queue) and idle_process(queue, release)
  if not process then return false end
  local ticket = string.format('%s%06d', clock[1], clock[2]) -- far above any that a process counts for itself
  hold(process, id, 'plan', ticket)
  call('HSET', job_key(id), 'started', now, 'status', 'running')
  local argument = cjson.encode({ ticket, unpack(described(id, 'plan')) })
  call('LPUSH', wake_key(process), HANDING[1] .. string.sub(cjson.encode(argument), 2, -2) .. HANDING[2])
  call('PEXPIRE', wake_key(process), 10 * LEASE)
  return true
end

-- Run the operation that was asked for, and bring the queues up to date.
local function perform()
  local answer = ops[ARGV[1]](cjson.decode(ARGV[2]))
  for id, units in pairs(added) do
    local lane = call('HGET', job_key(id), 'lane')
    if lane then owe(lane, units) end
  end
  for queue, change in pairs(owed) do post(queue, change) end
  return answer
end

-- What each worker does for its processes once a second, and for workers that have gone.

local TRIES = 3
local SILENCE = 3000
local EXPIRIES_PER_BEAT = 500

-- Hand a process's unit back. Only a `problem`, which its own worker reports, counts against the unit.
local function release(process, problem)
  local id, unit = holding(process)
  call('HDEL', P .. 'held', process)
  call('ZREM', P .. 'leases', process)
  if not (id and is_open(id)) then return end
  if problem and call('HINCRBY', job_key(id), 'deaths:' .. unit, 1) >= TRIES then
    return conclude(id, 'failed', problem)
  end
  count('retries')
  add_unit(id, unit)
  offer(id)
end

local function sweep_leases()
  -- After an outage nobody could renew, so the living get time to do so.
  local silent = now - (call('GETSET', P .. 'swept', now) or 0) > SILENCE
  for _, process in ipairs(call('ZRANGEBYSCORE', P .. 'leases', 0, silent and now + SILENCE or now)) do
    if silent then call('ZADD', P .. 'leases', now + SILENCE, process) else release(process) end
  end
  call('ZREMRANGEBYSCORE', P .. 'workers', 0, now)
end

local function sweep_expired()
  local drop = { job = drop_job, files = drop_files }
  function drop.dataset(id)
    local users = tonumber(call('HGET', P .. 'dataset:' .. id, 'users')) or 0
    if users > 0 then touch_dataset(id) else drop_dataset(id) end
  end
  for _, entry in ipairs(call('ZRANGEBYSCORE', P .. 'expiry', 0, now, 'LIMIT', 0, EXPIRIES_PER_BEAT)) do
    local kind, id = string.match(entry, '(%a+):(.+)')
    drop[kind](id)
  end
end

-- Answers with the processes that are still busy with a job that has ended.
function ops.beat(a)
  write_even_if_full()
  for process, problem in pairs(a.gone) do release(process, problem ~= '' and problem) end
  local needless = {}
  for _, process in ipairs(a.processes) do
    call('ZADD', P .. 'leases', now + LEASE, process)
    local id = holding(process)
    if id and not is_open(id) then
      table.insert(needless, process)
    elseif id and call('HINCRBY', job_key(id), 'spent', a.elapsed) > a.time_limit then
      conclude(id, 'failed', a.too_slow)
    end
  end
  call('ZADD', P .. 'workers', a.ready and now + LEASE or 0, a.worker)
  sweep_leases()
  sweep_expired()
  for _, lane in ipairs(LANES) do wake(lane) end
  return needless
end

function ops.live_workers() return call('ZRANGEBYSCORE', P .. 'workers', now, '+inf') end

function ops.statistics()
  local oldest = call('ZRANGE', P .. 'unfinished', 0, 0, 'WITHSCORES')[2]
  local counters, durations, total = P .. 'counters', {}, 0
  for i = 1, #DURATION_BUCKETS + 1 do
    local bound = tostring(DURATION_BUCKETS[i] or '+Inf')
    total = total + (call('HGET', counters, 'duration:' .. bound) or 0)
    durations[i] = { bound, total }
  end
  return cjson.encode({
    unfinished = call('ZCARD', P .. 'unfinished'),
    oldest_milliseconds = now - (oldest or now),
    busy_processes = call('HLEN', P .. 'held'),
    workers = #ops.live_workers(),
    calls = call('ZCARD', P .. 'calls'),
    durations = durations,
    counters = fields(counters, 'retries', 'milliseconds', 'ended:succeeded', 'ended:failed', 'ended:canceled'),
  })
end

-- What each worker does for its processes once a second, and for workers that have gone.

local SILENCE = 3000
local STARVING = 2000
local EXPIRIES_PER_BEAT = 500
local AUDITS_PER_BEAT = 200

-- Hand a process's unit back. Only a `fault`, which its own worker reports, counts against the unit.
local function release(process, fault)
  local id, unit = holding(process)
  call('HDEL', P .. 'held', process)
  call('ZREM', P .. 'leases', process)
  call('DEL', wake_key(process))
  if not (id and is_open(id)) then return end
  if fault and call('HINCRBY', job_key(id), 'deaths:' .. unit, 1) >= fault.tries then
    return fail(id, fault.problem)
  end
  count('retries')
  add_unit(id, unit)
  offer(id)
end

-- Every open job has a unit that is held or on offer. One that has neither lost a write, and starts afresh.
local function audit(id, busy)
  local job = fields(job_key(id), 'owner', 'finished')
  if not job.owner then return call('ZREM', P .. 'unfinished', id), call('ZREM', P .. 'closing', id) end
  if job.finished and call('ZSCORE', P .. 'unfinished', id) then wind_up(id) end
  if not is_open(id) then
    call('UNLINK', P .. 'todo:' .. id, P .. 'work:' .. id)
    return call('ZREM', P .. 'closing', id)
  end
  if offer(id) or busy[id] then return end
  if not job.finished then unplan(id) end
  count('retries')
  add_unit(id, job.finished and 'files' or 'plan')
  offer(id)
end

-- Answers whether it has gone through all jobs once more.
local function audit_some()
  local busy = {}
  for _, process in ipairs(call('HKEYS', P .. 'held')) do
    if call('ZSCORE', P .. 'leases', process) then busy[holding(process)] = true else release(process) end
  end
  local round = call('HINCRBY', P .. 'counters', 'audits', 1)
  for _, index in ipairs({ 'unfinished', 'closing' }) do
    local first = round % (math.floor(call('ZCARD', P .. index) / AUDITS_PER_BEAT) + 1) * AUDITS_PER_BEAT
    for _, id in ipairs(call('ZRANGE', P .. index, first, first + AUDITS_PER_BEAT - 1)) do audit(id, busy) end
  end
  return round % (math.floor(call('ZCARD', P .. 'unfinished') / AUDITS_PER_BEAT) + 1) == 0
end

-- Format 1 kept no list of each owner's downloads.
local function list_downloads()
  local cursor = call('GET', P .. 'listed')
  if cursor == '0' then return end
  local page = call('ZSCAN', P .. 'expiry', cursor or 0, 'MATCH', 'files:*', 'COUNT', 2000)
  for i = 1, #page[2], 2 do
    local id = string.match(page[2][i], ':(.+)')
    local owner = call('HGET', job_key(id), 'owner')
    if owner then call('ZADD', P .. 'downloads:' .. owner, page[2][i + 1], id) end
  end
  call('SET', P .. 'listed', page[1])
end

-- Whether an owner for whom nobody works has been waiting behind the others' units.
local function someone_starves()
  local served = served_owners()
  for _, queue in ipairs(QUEUES) do
    for _, lane in ipairs(lanes_of(queue)) do
      for _, owner in ipairs(call('ZRANGEBYSCORE', lane_key(lane), 0, now - STARVING)) do
        if not served[owner] then return true end
      end
    end
  end
  return false
end

-- Workers up to commit 97ca1dd drop the messages for a lane that they cannot see. So while units wait, an idle
-- process is also woken through its own queue.
local function wake_if_needed(process, release)
  for _, queue in ipairs(QUEUES) do
    local needed = has_waiting_jobs(queue) and call('ZSCORE', idle_key(queue, release), process)
    if needed and call('EXISTS', wake_key(process)) == 0 then call('LPUSH', wake_key(process), MESSAGES.process) end
  end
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

-- Answers with the processes that hold a unit, those of them whose job has ended, and whether anyone starves.
function ops.beat(a)
  write_even_if_full()
  for process, fault in pairs(a.gone) do
    release(process, fault ~= cjson.null and fault)
    for _, queue in ipairs(QUEUES) do call('ZREM', idle_key(queue, a.release), process) end
  end
  local ours, busy, on_ended_job = {}, {}, {}
  for _, process in ipairs(a.processes) do
    ours[process] = true
    call('ZADD', P .. 'leases', now + LEASE, process)
    local id = holding(process)
    if id then table.insert(busy, process) else wake_if_needed(process, a.release) end
    if id and not is_open(id) then
      table.insert(on_ended_job, process)
    elseif id and call('HINCRBY', job_key(id), 'spent', a.elapsed) > a.time_limit then
      fail(id, a.too_slow)
    end
  end
  -- An id belongs to one worker at a time, so the processes of an earlier one are known to be dead.
  for _, process in ipairs(call('HKEYS', P .. 'held')) do
    if string.match(process, '(.*)/') == a.worker_id and not ours[process] then release(process) end
  end
  call('ZADD', P .. 'workers', a.ready and now + LEASE or 0, a.worker)
  sweep_leases()
  sweep_expired()
  sweep_summaries(EXPIRIES_PER_BEAT)
  list_downloads()
  local recount = audit_some()
  if recount then added = {} end
  for _, queue in ipairs(QUEUES) do
    owed[queue] = recount and waiting_units(queue) - call('LLEN', wake_key(queue)) or owed[queue] or 0
  end
  return { busy, on_ended_job, someone_starves() }
end

-- Those that see the lane in which this release's jobs wait.
function ops.live_workers()
  local able = {}
  for _, worker in ipairs(live_workers()) do
    if string.find(worker, ' lanes=2 ') then table.insert(able, worker) end
  end
  return able
end

-- The commands that this user may not run. Redis 6 cannot be asked.
function ops.forbidden(a)
  write_even_if_full()
  local key, missing = P .. 'nothing', {}
  for _, command in ipairs(redis.acl_check_cmd and a.commands or {}) do
    local asked, allowed = pcall(redis.acl_check_cmd, command, key, key, key, key)
    if asked and not allowed then table.insert(missing, command) end
  end
  return missing
end

function ops.statistics(a)
  local used, most = memory(a)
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
    waiting = { short = waiting_units('short'), long = waiting_units('long') },
    busy_processes = call('HLEN', P .. 'held'),
    workers = #live_workers(),
    used_memory = used,
    max_memory = most,
    calls = call('ZCARD', P .. 'calls'),
    durations = durations,
    counters = fields(counters, 'retries', 'milliseconds', 'ended:succeeded', 'ended:failed', 'ended:canceled'),
  })
end

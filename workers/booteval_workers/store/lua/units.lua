-- What pool processes do. A process holds one unit at a time: 'plan', a chunk's number, 'fold', 'finish'
-- or 'files'. Only the holder's commit counts, and it counts once, since each claim has a new ticket.

local FOLD_BYTES = 4 * 2 ^ 20
local PATIENCE = 10 -- newer jobs pass a job for this many times its estimated duration
local MAX_REPLANS = 8
local IDLE_LIST = 86400000 -- so that the list of a release that has gone goes too
local FIRST_RELEASE = '0.1.0' -- whose workers do not state theirs

local commits = {}

local function fits(id, bytes)
  local job = fields(job_key(id), 'owner', 'quota')
  return fits_quota(job.owner, bytes, tonumber(job.quota) or math.huge)
end

local function charge_job(id, field, bytes) charge(job_key(id), call('HGET', job_key(id), 'owner'), field, bytes) end

local function drop_blob(key, name)
  local bytes = 0
  for piece = 0, (tonumber(call('HGET', key, name)) or 0) - 1 do
    bytes = bytes + call('HSTRLEN', key, name .. '/' .. piece)
    call('HDEL', key, name .. '/' .. piece)
  end
  call('HDEL', key, name)
  return bytes
end

-- Queue the finish once every chunk is in, and before that a fold whenever sums have gathered.
local function advance(id)
  local key = job_key(id)
  local job = fields(key, 'chunks', 'frontier', 'folded', 'loose', 'folding')
  local frontier = tonumber(job.frontier)
  while call('HEXISTS', P .. 'work:' .. id, 'part' .. frontier) == 1 do frontier = frontier + 1 end
  call('HSET', key, 'frontier', frontier)
  if job.folding then return end
  if frontier == tonumber(job.chunks) then
    add_unit(id, 'finish')
  elseif tonumber(job.loose) > FOLD_BYTES and frontier - job.folded >= 2 then
    call('HSET', key, 'folding', 1)
    add_unit(id, 'fold')
  end
end

local function hand_out(id, a)
  local job = fields(job_key(id), 'owner', 'lane', 'created', 'release')
  local lane = job.release and second_lane('long') or 'long'
  withdraw(id, job)
  call('HSET', job_key(id), 'lane', lane, 'rank', job.created + PATIENCE * a.milliseconds, 'plan', a.plan,
    'chunks', a.chunks, 'total', a.total, 'completed', a.completed or 0, 'frontier', 0, 'folded', 0, 'loose', 0)
  for chunk = 0, a.chunks - 1 do add_unit(id, chunk) end
end

-- Also starts a job afresh when the release that began it has gone.
function commits.planned(id, a)
  local key = job_key(id)
  local job = fields(key, 'chunks', 'finished')
  if job.finished then return close(id) end
  if job.chunks then
    if call('HINCRBY', key, 'replans', 1) > MAX_REPLANS then return fail(id, a.unsettled) end
    unplan(id)
  end
  hand_out(id, a)
end

-- A pass over a large table has ended. What it found takes the place of its chunks, and the next step begins.
function commits.passed(id, a)
  local key, work, kept = job_key(id), P .. 'work:' .. id, 0
  store_fields(work)
  for _, field in ipairs(call('HKEYS', work)) do
    if string.find(field, '^pass') then
      kept = kept + call('HSTRLEN', work, field)
    elseif not string.find(field, '^request') then
      call('HDEL', work, field)
    end
  end
  refund(key, call('HGET', key, 'owner'), 'chunk_bytes')
  if not fits(id, kept) then return fail(id, a.over_quota) end
  charge_job(id, 'chunk_bytes', kept)
  for _, field in ipairs(call('HKEYS', key)) do
    if string.find(field, '^deaths:') then call('HDEL', key, field) end
  end
  hand_out(id, a)
end

function commits.chunk(id, a)
  if not fits(id, a.part_bytes) then return fail(id, a.over_quota) end
  charge_job(id, 'chunk_bytes', a.part_bytes)
  store_fields(P .. 'work:' .. id)
  call('HINCRBY', job_key(id), 'completed', a.size)
  call('HINCRBY', job_key(id), 'loose', a.sum_bytes)
  advance(id)
end

function commits.folded(id, a)
  local key, work = job_key(id), P .. 'work:' .. id
  local folded = tonumber(call('HGET', key, 'folded'))
  store_fields(work)
  drop_blob(work, 'fold' .. folded)
  for chunk = folded, a.through - 1 do
    call('HINCRBY', key, 'loose', 0 - drop_blob(work, 'sum' .. chunk))
  end
  call('HSET', key, 'folded', a.through)
  call('HDEL', key, 'folding')
  advance(id)
end

-- The answer goes out now, and the same process goes on to the downloads.
function commits.result(id, a)
  if not fits(id, a.bytes + summary_bytes(id, a.summary)) then return fail(id, a.over_quota) end
  local work, pieces = P .. 'work:' .. id, {}
  for i = 3, #ARGV, 2 do pieces[ARGV[i]] = ARGV[i + 1] end
  for i = 1, tonumber(pieces.result) do
    pieces[i] = pieces['result/' .. i - 1] or call('HGET', work, 'result/' .. i - 1)
    if not pieces[i] then return add_unit(id, a.unit) end
  end
  charge_job(id, 'bytes', a.bytes)
  add_summary(id, a.summary)
  conclude(id, 'succeeded', 'format', PACKED_FORMAT, 'result', table.concat(pieces), 'completed', a.total,
    'total', a.total, 'computed_by', a.release)
  call('HSET', P .. 'held', a.process, id .. ' files ' .. a.ticket)
end

-- Downloads for which there is no room are not kept.
function commits.files(id, a)
  local key = job_key(id)
  local job = fields(key, 'owner', 'download_ttl')
  for _, field in ipairs({ 'input_bytes', 'chunk_bytes', 'file_bytes' }) do refund(key, job.owner, field) end
  call('HDEL', key, 'file_bytes')
  local used, most = memory(a)
  if fits(id, a.bytes) and (fits_redis(a.bytes, used, most) or in_reserve(job.owner, a.bytes, most, a.owners)) then
    call('ZADD', P .. 'expiry', now + job.download_ttl, 'files:' .. id)
    call('ZADD', P .. 'downloads:' .. job.owner, now + job.download_ttl, id)
    store_fields(P .. 'files:' .. id)
    charge(key, job.owner, 'file_bytes', a.bytes)
  end
  close(id)
end

local function is_api_release(release) return call('GET', P .. 'api_release') == release end

-- A job that fails in another release than the one that accepted it may just use something newer. It waits for
-- a worker that can run it. Only the release that the API now runs can fail it for good.
function commits.failed(id, a)
  local job = fields(job_key(id), 'release', 'finished')
  if job.finished or (job.release or a.release) == a.release or is_api_release(a.release) then
    return fail(id, a.problem)
  end
  unplan(id)
  call('HSET', job_key(id), 'declined:' .. a.release, 1, 'status', 'queued', 'completed', 0, 'total', 0)
  call('HDEL', job_key(id), 'started')
  add_unit(id, 'plan')
end

-- A job stays with the release that planned it, or else accepted it, for as long as that has a worker.
local function belongs_elsewhere(id, release)
  local plan, accepted_by, declined = unpack(call('HMGET', job_key(id), 'plan', 'release', 'declined:' .. release))
  if declined and not is_api_release(release) then return true end
  local home = string.match(plan or '', '(.*):') or accepted_by
  if not home or home == release then return false end
  for _, worker in ipairs(live_workers()) do
    if (string.match(worker, '(%S+) ') or FIRST_RELEASE) == home then return true end
  end
end

local function take(a, lane, owner, id)
  local unit = call('ZPOPMIN', P .. 'todo:' .. id)[1]
  if not unit then return withdraw(id, { lane = lane, owner = owner }) end
  owe(lane, -1)
  -- Another release's downloads would not be those of the result.
  if unit == 'files' and call('HGET', job_key(id), 'computed_by') ~= a.release then return close(id) end
  call('ZADD', lane_key(lane), now + clock[2] % 1000 / 1000, owner)
  offer(id)
  call('ZADD', P .. 'leases', now + LEASE, a.process)
  hold(a.process, id, unit, a.ticket)
  if call('HEXISTS', job_key(id), 'started') == 0 then call('HSET', job_key(id), 'started', now, 'status', 'running') end
  return true
end

-- Owners take turns; within an owner, the job of the lowest rank goes first.
local function claim(a)
  local turns, passed = {}, a.relief and served_owners() or {}
  for _, queue in ipairs(a.queues) do
    for _, lane in ipairs(lanes_of(queue)) do
      local owners = call('ZRANGE', lane_key(lane), 0, -1, 'WITHSCORES')
      for i = 1, #owners, 2 do
        if not passed[owners[i]] then table.insert(turns, { tonumber(owners[i + 1]), lane, owners[i] }) end
      end
    end
  end
  table.sort(turns, function(one, other) return one[1] < other[1] end)
  for _, turn in ipairs(turns) do
    local _, lane, owner = unpack(turn)
    local jobs, place = lane_key(lane) .. ':' .. owner, 0
    while place < call('ZCARD', jobs) do
      local id = call('ZRANGE', jobs, place, place)[1]
      if belongs_elsewhere(id, a.release) then
        place = place + 1
      elseif take(a, lane, owner, id) then
        return
      end
    end
    if place == 0 then call('ZREM', lane_key(lane), owner) end
  end
end

local function holds(a)
  local id, unit, ticket = holding(a.process)
  if tonumber(ticket) == a.held then return id, unit end
end

-- Part of a large commit, sent ahead.
function ops.put(a)
  local id = holds(a)
  if not (id and is_open(id)) then return end
  write_even_if_full()
  store_fields(P .. a.place .. ':' .. id)
end

-- Commit the unit in hand, if any, and answer with the next one.
function ops.step(a)
  write_even_if_full()
  if a.woken_by then owe(a.woken_by, 1) end -- the process took a message, and has yet to take a unit
  local done
  done, a.unit = holds(a)
  if done then
    call('HDEL', P .. 'held', a.process)
    if is_open(done) and a.commit then commits[a.commit](done, a) end
    if call('EXISTS', P .. 'todo:' .. done) == 1 and offer(done) then added[done] = added[done] or 0 end
  end
  local id, unit, ticket = holding(a.process)
  if not id then
    claim(a)
    id, unit = holding(a.process)
  elseif ticket ~= tostring(a.ticket) then
    -- It was handed this while it answered another message, or Redis has lost its last writes.
    hold(a.process, id, unit, a.ticket)
    call('DEL', wake_key(a.process))
  end
  if id then return described(id, unit) end
  for _, queue in ipairs(a.listening and a.queues or {}) do
    call('ZADD', idle_key(queue, a.release), now, a.process)
    call('PEXPIRE', idle_key(queue, a.release), IDLE_LIST)
  end
  return false
end

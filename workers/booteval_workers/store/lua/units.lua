-- What pool processes do. A process holds one unit at a time: 'plan', a chunk's number, 'fold', 'finish'
-- or 'files'. Only the holder's commit counts, and it counts once, since each claim has a new ticket.

local FOLD_BYTES = 4 * 2 ^ 20
local PATIENCE = 10 -- newer jobs pass a job for this many times its estimated duration

local commits = {}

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

-- Also starts a job afresh when a new release cuts it differently.
function commits.planned(id, a)
  local key, work = job_key(id), P .. 'work:' .. id
  local job = fields(key, 'owner', 'lane', 'created', 'chunks', 'finished')
  if job.finished then return close(id) end
  if job.chunks then
    for _, process in ipairs(call('HKEYS', P .. 'held')) do
      if holding(process) == id then call('HDEL', P .. 'held', process) end
    end
    for _, field in ipairs(call('HKEYS', work)) do
      if not string.find(field, '^request') then call('HDEL', work, field) end
    end
    call('HDEL', key, 'folding')
    call('DEL', P .. 'todo:' .. id)
  end
  withdraw(id, job)
  call('HSET', key, 'lane', 'long', 'rank', job.created + PATIENCE * a.milliseconds, 'plan', a.plan,
    'chunks', a.chunks, 'total', a.total, 'completed', 0, 'frontier', 0, 'folded', 0, 'loose', 0)
  for chunk = 0, a.chunks - 1 do add_unit(id, chunk) end
end

function commits.chunk(id, a)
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
  local key = job_key(id)
  call('HSET', key, 'result', ARGV[4], 'completed', a.total, 'total', a.total)
  charge(key, call('HGET', key, 'owner'), 'bytes', #ARGV[4])
  conclude(id, 'succeeded')
  call('HSET', P .. 'held', a.process, id .. ' files ' .. a.ticket)
end

function commits.files(id, a)
  local key = job_key(id)
  local job = fields(key, 'owner', 'download_ttl')
  store_fields(P .. 'files:' .. id)
  charge(key, job.owner, 'file_bytes', a.bytes)
  call('ZADD', P .. 'expiry', now + job.download_ttl, 'files:' .. id)
  close(id)
  announce(id)
end

function commits.failed(id, a) conclude(id, 'failed', a.problem) end

-- Owners take turns; within an owner, the job of the lowest rank goes first.
local function claim(a)
  local lane, owner, oldest
  for _, name in ipairs(a.lanes) do
    local first = call('ZRANGE', P .. 'lane:' .. name, 0, 0, 'WITHSCORES')
    if first[1] and (not lane or tonumber(first[2]) < oldest) then
      lane, owner, oldest = P .. 'lane:' .. name, first[1], tonumber(first[2])
    end
  end
  if not lane then return end
  local id = call('ZRANGE', lane .. ':' .. owner, 0, 0)[1]
  local unit = call('ZPOPMIN', P .. 'todo:' .. id)[1]
  call('ZADD', lane, now + clock[2] % 1000 / 1000, owner)
  offer(id)
  call('HSET', P .. 'held', a.process, id .. ' ' .. unit .. ' ' .. a.ticket)
  call('ZADD', P .. 'leases', now + LEASE, a.process)
  if call('HSETNX', job_key(id), 'started', now) == 1 then call('HSET', job_key(id), 'status', 'running') end
end

local function holds(a)
  local id, _, ticket = holding(a.process)
  return tonumber(ticket) == a.held and id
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
  local done = holds(a)
  if done then
    call('HDEL', P .. 'held', a.process)
    if is_open(done) then commits[a.commit](done, a) end
    if is_open(done) then offer(done) end
  end
  if not holding(a.process) then claim(a) end
  for _, lane in ipairs(LANES) do wake(lane) end
  local id, unit = holding(a.process)
  if not id then return false end
  local job = fields(job_key(id), 'format', 'columns', 'plan', 'folded', 'frontier')
  local work = P .. 'work:' .. id
  local request = unit == 'plan' and call('HGET', work, 'request') == '1' and call('HGET', work, 'request/0')
  return { id, unit, job.format, job.columns, job.plan, job.folded, job.frontier, request }
end

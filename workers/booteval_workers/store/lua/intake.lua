-- What callers do: upload, submit, cancel and delete.

local FULL = 0.8
local STAGING = 900000
local RECORD_BYTES = 1024

-- Why `bytes` more cannot be stored, if so. The rest of Redis's memory is for work already accepted.
local function no_room(a, bytes)
  if (call('HGET', P .. 'stored', a.owner) or 0) + a.bytes > a.quota then return 'quota_exceeded' end
  local memory = call('INFO', 'memory')
  local most = tonumber(string.match(memory, '\nmaxmemory:(%d+)')) or 0
  if most > 0 and string.match(memory, '\nused_memory:(%d+)') + bytes > FULL * most then
    return 'storage_full'
  end
end

local function owns_dataset(owner, id)
  local dataset = fields(P .. 'dataset:' .. id, 'owner', 'deleted')
  return dataset.owner == owner and not dataset.deleted
end

-- Part of something large. It vanishes by itself unless `add_dataset` or `submit` adopts it.
function ops.stage(a)
  local refusal = no_room(a, a.batch)
  if refusal then return refuse(refusal) end
  store_fields(P .. a.key)
  call('PEXPIRE', P .. a.key, STAGING)
end

function ops.unstage(a)
  if call('PTTL', P .. a.key) > 0 then call('UNLINK', P .. a.key) end
end

local function adopt(key, a)
  local refusal = no_room(a, a.batch)
  if refusal then return refusal end
  if call('HLEN', key) ~= a.staged then return 'storage_unavailable' end
  store_fields(key)
  call('PERSIST', key)
end

function ops.add_dataset(a)
  local key = P .. 'dataset:' .. a.id
  if not owns_dataset(a.owner, a.id) then
    local refusal = adopt(key, a)
    if refusal then return refuse(refusal) end
    call('HSET', key, 'format', FORMAT, 'owner', a.owner, 'users', 0, 'ttl', a.ttl)
    charge(key, a.owner, 'bytes', a.bytes)
    touch_dataset(a.id)
  end
  return call('HGET', key, 'expires')
end

function ops.delete_dataset(a)
  if not owns_dataset(a.owner, a.id) then return refuse('dataset_not_found') end
  write_even_if_full()
  drop_dataset(a.id)
end

-- The job that an idempotency key already stands for.
function ops.replay(a)
  local id = call('HGET', P .. 'idempotency', a.idempotency)
  if id and call('HGET', job_key(id), 'digest') ~= a.digest then return refuse('idempotency_key_reused') end
  return id and shown(id)
end

function ops.submit(a)
  local key = job_key(a.id)
  local earlier = ops.replay(a) or (call('EXISTS', key) == 1 and shown(a.id))
  if earlier then return earlier end
  for _, dataset in ipairs(a.datasets) do
    if not owns_dataset(a.owner, dataset) then return refuse('dataset_not_found') end
  end
  if tonumber(call('HGET', P .. 'active', a.owner) or 0) >= a.max_active then return refuse('too_many_jobs') end
  if call('ZCARD', P .. 'unfinished') >= a.max_queued then return refuse('queue_full') end
  local refusal = adopt(P .. 'work:' .. a.id, a)
  if refusal then return refuse(refusal) end

  call('HSET', key, 'format', FORMAT, 'owner', a.owner, 'status', 'queued', 'open', 1, 'created', now,
    'rank', now, 'completed', 0, 'total', 0, 'datasets', table.concat(a.datasets, ' '),
    'idempotency', a.idempotency, 'digest', a.digest, unpack(a.record))
  charge(key, a.owner, 'input_bytes', a.bytes)
  charge(key, a.owner, 'bytes', RECORD_BYTES + call('HSTRLEN', key, 'metadata'))
  if a.idempotency ~= '' then call('HSET', P .. 'idempotency', a.idempotency, a.id) end
  for _, dataset in ipairs(a.datasets) do
    call('HINCRBY', P .. 'dataset:' .. dataset, 'users', 1)
    touch_dataset(dataset)
  end
  call('ZADD', P .. 'jobs:' .. a.owner, call('HINCRBY', P .. 'serial', a.owner, 1), a.id)
  call('ZADD', P .. 'unfinished', now, a.id)
  call('HINCRBY', P .. 'active', a.owner, 1)
  add_unit(a.id, 'plan')
  offer(a.id)
  wake(call('HGET', key, 'lane'))
  return shown(a.id)
end

-- Take back a job whose submission is refused after all.
function ops.retract(a) drop_job(a.id) end

function ops.cancel(a)
  local job = fields(job_key(a.id), 'owner', 'finished')
  if job.owner ~= a.owner then return refuse('job_not_found') end
  if job.finished then return end
  write_even_if_full()
  conclude(a.id, 'canceled')
end

function ops.delete_job(a)
  local job = fields(job_key(a.id), 'owner', 'finished')
  if job.owner ~= a.owner then return refuse('job_not_found') end
  if not job.finished then return refuse('job_active') end
  drop_job(a.id)
end

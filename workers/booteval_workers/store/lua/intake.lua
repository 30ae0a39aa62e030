-- What callers do: upload, submit, cancel and delete.

local STAGING = 900000
local RECORD_BYTES = 1024
local MAX_HANDED_BYTES = 65536

-- Why the next batch of what a caller sends cannot be stored, if so.
local function no_room(a)
  write_even_if_full()
  if not fits_quota(a.owner, a.bytes, a.quota) then return 'quota_exceeded' end
  local used, most = memory(a)
  if not (fits_redis(a.batch, used, most) or in_reserve(a.owner, a.bytes, most, a.owners)) then
    return 'storage_full'
  end
end

local function owns_dataset(owner, id)
  local dataset = fields(P .. 'dataset:' .. id, 'owner', 'deleted')
  return dataset.owner == owner and not dataset.deleted
end

-- Part of something large. It vanishes by itself unless `add_dataset` or `submit` adopts it.
function ops.stage(a)
  local refusal = no_room(a)
  if refusal then return refuse(refusal) end
  store_fields(P .. a.key)
  call('PEXPIRE', P .. a.key, STAGING)
end

function ops.unstage(a)
  if call('PTTL', P .. a.key) > 0 then call('UNLINK', P .. a.key) end
end

local function adopt(key, a)
  local refusal = no_room(a)
  if refusal then return refusal end
  if call('HLEN', key) < a.staged then return 'storage_unavailable' end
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
    list_dataset(a.id, a.owner, now)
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
  local active = tonumber(call('HGET', P .. 'active', a.owner) or 0)
  if active >= a.max_active then return refuse('too_many_jobs') end
  if call('ZCARD', P .. 'unfinished') >= a.max_queued and active + 1 > RESERVES * a.max_queued / a.owners then
    return refuse('queue_full')
  end
  local input_bytes = a.bytes
  a.bytes = input_bytes + RECORD_BYTES
  local refusal = adopt(P .. 'work:' .. a.id, a)
  if refusal then return refuse(refusal) end

  for _, dataset in ipairs(a.datasets) do
    call('HINCRBY', P .. 'dataset:' .. dataset, 'users', 1)
    touch_dataset(dataset)
  end
  call('ZADD', P .. 'unfinished', now, a.id)
  call('HSET', key, 'format', FORMAT, 'owner', a.owner, 'status', 'queued', 'open', 1, 'created', now,
    'rank', now, 'completed', 0, 'total', 0, 'datasets', table.concat(a.datasets, ' '),
    'idempotency', a.idempotency, 'digest', a.digest, 'quota', a.quota, 'release', a.release,
    'lane', second_lane(a.queue), unpack(a.record))
  call('HINCRBY', P .. 'active', a.owner, 1)
  charge(key, a.owner, 'input_bytes', input_bytes)
  charge(key, a.owner, 'bytes', RECORD_BYTES + call('HSTRLEN', key, 'metadata') + call('HSTRLEN', key, 'request'))
  if a.idempotency ~= '' then call('HSET', P .. 'idempotency', a.idempotency, a.id) end
  call('ZADD', P .. 'jobs:' .. a.owner, call('HINCRBY', P .. 'serial', a.owner, 1), a.id)
  local accepted = shown(a.id)
  if not (input_bytes <= MAX_HANDED_BYTES and hand_over(a.id, a.queue, a.release)) then
    add_unit(a.id, 'plan')
    offer(a.id)
  end
  return accepted
end

function ops.cancel(a)
  local job = fields(job_key(a.id), 'owner', 'finished')
  if job.owner ~= a.owner then return refuse('job_not_found') end
  if job.finished then return end
  write_even_if_full()
  conclude(a.id, 'canceled')
end

-- Of a job that has expired, the summary is all there is to delete.
function ops.delete_job(a)
  local job = fields(job_key(a.id), 'owner', 'finished')
  if (job.owner or call('HGET', summary_key(a.id), 'owner')) ~= a.owner then return refuse('job_not_found') end
  if job.owner and not job.finished then return refuse('job_active') end
  write_even_if_full()
  drop_summary(a.id)
  drop_job(a.id)
end

-- The summaries that outlive jobs, and each owner's list of datasets. Every script has these functions.
--
-- summary:ID       hash  what is kept of a job          summaries      zset  ids by time of expiry
-- history:O        zset  an owner's ids, by arrival     history:O:SHA  zset  those with one pair of metadata
-- tried:O:TESTSET  hash  challenger -> its summaries    datasets:O     zset  an owner's uploads, by arrival

local SUMMARY_BYTES = 512
local INDEX_BYTES = 160

local function summary_key(id) return P .. 'summary:' .. id end

local function histories(owner, metadata)
  local keys = { P .. 'history:' .. owner }
  for name, value in pairs(cjson.decode(metadata)) do
    table.insert(keys, keys[1] .. ':' .. redis.sha1hex(name .. '=' .. value))
  end
  return keys
end

local function count_tries(summary, step)
  local key = P .. 'tried:' .. summary.owner .. ':' .. summary.test_set
  for challenger in string.gmatch(summary.tried, '%S+') do
    if call('HINCRBY', key, challenger, step) <= 0 then call('HDEL', key, challenger) end
  end
end

local function summary_bytes(id, summary)
  local job = fields(job_key(id), 'owner', 'metadata')
  return SUMMARY_BYTES + #summary.body + #job.metadata + 4 * #summary.tried
    + INDEX_BYTES * #histories(job.owner, job.metadata)
end

-- The job's `verdict` is written last, and marks it as summarised.
local function add_summary(id, summary)
  local key, job = summary_key(id), fields(job_key(id), 'owner', 'created', 'finished', 'metadata')
  if call('EXISTS', key) == 0 then
    call('ZADD', P .. 'summaries', (job.finished or now) + summary.ttl, id)
    call('HSET', key, 'format', FORMAT, 'owner', job.owner, 'created', job.created, 'metadata', job.metadata,
      'body', summary.body, 'test_set', summary.test_set, 'tried', summary.tried)
    charge(key, job.owner, 'bytes', summary_bytes(id, summary))
    summary.owner = job.owner
    count_tries(summary, 1)
  end
  local serial = call('ZSCORE', P .. 'jobs:' .. job.owner, id) or call('HINCRBY', P .. 'serial', job.owner, 1)
  for _, history in ipairs(histories(job.owner, job.metadata)) do call('ZADD', history, serial, id) end
  call('HSET', job_key(id), 'verdict', summary.verdict)
end

local function drop_summary(id)
  local key = summary_key(id)
  local summary = fields(key, 'owner', 'metadata', 'test_set', 'tried')
  if summary.owner then
    for _, history in ipairs(histories(summary.owner, summary.metadata)) do call('ZREM', history, id) end
    count_tries(summary, -1)
    refund(key, summary.owner, 'bytes')
    call('UNLINK', key)
  end
  call('ZREM', P .. 'summaries', id)
end

local function sweep_summaries(most)
  for _, id in ipairs(call('ZRANGEBYSCORE', P .. 'summaries', 0, now, 'LIMIT', 0, most)) do drop_summary(id) end
end

-- A score is a page's cursor, so no two are equal.
local function list_dataset(id, owner, arrival)
  local key = P .. 'datasets:' .. owner
  while call('ZCOUNT', key, arrival, arrival) > 0 do arrival = arrival + 1 end
  call('ZADD', key, 'NX', arrival, id)
end

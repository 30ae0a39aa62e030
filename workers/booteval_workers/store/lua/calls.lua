-- Outgoing calls. Taking one only puts its due time off, so a call whose process dies comes due again.

function ops.schedule(a)
  write_even_if_full()
  schedule_call(a.id, a.handler, a.payload, '', a.trace)
end

function ops.take(a)
  write_even_if_full()
  for _, id in ipairs(a.running) do call('ZADD', P .. 'calls', 'XX', now + LEASE, id) end
  local taken = {}
  for i, id in ipairs(call('ZRANGEBYSCORE', P .. 'calls', 0, now, 'LIMIT', 0, a.room)) do
    call('ZADD', P .. 'calls', now + LEASE, id)
    taken[i] = { id, unpack(call('HMGET', P .. 'call:' .. id, 'handler', 'payload', 'job', 'attempts', 'trace')) }
  end
  return taken
end

-- Record an attempt, on the call's job too. Without a `delay` it was the last.
function ops.settle(a)
  local key = P .. 'call:' .. a.id
  local record = fields(key, 'handler', 'job')
  if not record.handler then return end
  write_even_if_full()
  if call('EXISTS', job_key(record.job)) == 1 then
    call('HSET', job_key(record.job), 'call:' .. record.handler, a.state)
  end
  if a.delay then
    call('HSET', key, 'attempts', a.attempts)
    call('ZADD', P .. 'calls', now + a.delay, a.id)
  else
    call('DEL', key)
    call('ZREM', P .. 'calls', a.id)
  end
end

-- Catching up on what a release without summaries, or without lists of datasets, has stored.

-- One page of everything that will expire. Lists its datasets, and answers with the jobs to summarise.
function ops.catch_up(a)
  write_even_if_full()
  local page, due = call('ZSCAN', P .. 'expiry', a.cursor, 'COUNT', 500), {}
  for i = 1, #page[2], 2 do
    local kind, id = string.match(page[2][i], '(%a+):(.+)')
    local record = fields(P .. page[2][i], 'owner', 'status', 'verdict', 'deleted', 'expires', 'ttl')
    if kind == 'dataset' and record.owner and not record.deleted then
      list_dataset(id, record.owner, record.expires - record.ttl)
    elseif kind == 'job' and record.status == 'succeeded' and not record.verdict then
      table.insert(due, { id, record.owner })
    end
  end
  return { page[1], due }
end

function ops.summarize(a)
  write_even_if_full()
  if call('HGET', job_key(a.id), 'status') == 'succeeded' then add_summary(a.id, a.summary) end
end

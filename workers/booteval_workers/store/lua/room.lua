-- Room for more bytes, in an owner's quota and in Redis. Downloads give way first, the oldest of an owner's.

local FULL = 0.8 -- the rest of Redis's memory is for work already accepted, and for the reserves
local RESERVES = 0.1 -- shared among the owners: within its share, an owner is served however full Redis is

local function stored_by(owner) return tonumber(call('HGET', P .. 'stored', owner)) or 0 end

-- Gives the bytes freed, or nothing if the owner has no downloads.
local function evict(owner)
  local id = call('ZPOPMIN', P .. 'downloads:' .. owner)[1]
  if not id then return end
  local before = stored_by(owner)
  drop_files(id)
  return before - stored_by(owner)
end

local function fits_quota(owner, bytes, quota)
  if bytes > quota then return false end
  while stored_by(owner) + bytes > quota do
    if not evict(owner) then return false end
  end
  return true
end

-- The bytes in use and the most allowed, 0 for no limit. Without the right to INFO, by our own books.
local function memory(a)
  local info = redis.pcall('INFO', 'memory')
  if type(info) == 'string' then
    return tonumber(string.match(info, '\nused_memory:(%d+)')), tonumber(string.match(info, '\nmaxmemory:(%d+)')) or 0
  end
  local used = 0
  for _, bytes in ipairs(call('HVALS', P .. 'stored')) do used = used + bytes end
  return used, a.assumed_memory
end

-- Whoever stores most gives way first.
local function fits_redis(bytes, used, most)
  local excess = used + bytes - FULL * most
  if most == 0 or excess <= 0 then return true end
  local owners = call('HKEYS', P .. 'stored')
  table.sort(owners, function(one, other) return stored_by(one) > stored_by(other) end)
  for _, owner in ipairs(owners) do
    repeat
      local freed = evict(owner)
      excess = excess - (freed or 0)
      if excess <= 0 then return true end
    until not freed
  end
  return false
end

local function in_reserve(owner, bytes, most, owners) return stored_by(owner) + bytes <= RESERVES * most / owners end

-- `apply` of Spend, Replace and Adjust (counting/writes.py), on every key or on none.
-- ARGV[i] is the write for KEYS[i], as JSON. Returns 1 or 0, then each key's value as it now is.

local function shift(list, newest, length)
  local shifted = { newest }
  for place = 2, length do shifted[place] = list[place - 1] end
  return shifted
end

local function written_by(counter, write)
  for _, id in ipairs(counter.tokens) do
    if id == write.id then return false end
  end
  counter.tokens = shift(counter.tokens, write.id, write.ids_kept)
  counter.rev = counter.rev + 1
  return true
end

local function with_request(buckets, bucket, span)
  buckets = buckets or { bucket = bucket, counts = {} }
  bucket = math.max(bucket, buckets.bucket)
  local counts = {}
  for place = 1, span do
    counts[place] = (buckets.counts[place + bucket - buckets.bucket] or 0) + 1
  end
  return { bucket = bucket, counts = counts }
end

local function has_room(counter, write, allowance, loads)
  local left = math.max(0, (allowance.quota or math.huge) + counter.granted - counter.used)
  if left < write.cost or (write.empties and left ~= write.cost) then return false end
  if allowance.cutoff then
    local oldest = counter.stamps[allowance.requests]
    return not oldest or oldest <= allowance.cutoff
  end
  return not allowance.window or loads[allowance.window].counts[1] <= allowance.requests
end

local apply = {}

function apply.spend(counter, write)
  local plan = write.plan or (counter.plan_until > write.at and counter.plan)
  local allowance = plan and write.allowances[plan]
  local starts_history = counter.rev == 0 and not next(write.buckets)
  local loads = {}
  for window, bucket in pairs(write.buckets) do
    loads[window] = with_request(counter.loads[window], bucket, write.span)
  end
  if not allowance or counter.sealed or (write.needs_carry and not counter.carried)
    or (write.replaces and write.replaces ~= counter.plan_until)
    or ((write.replaces or not write.plan) and write.expects ~= counter.terms)
    or (write.spec and write.spec ~= counter.spec and not starts_history)
    or not has_room(counter, write, allowance, loads) or not written_by(counter, write) then
    return nil
  end
  if write.spec then
    counter.spec, counter.loads = write.spec, loads
    counter.stamps = write.stamps > 0 and shift(counter.stamps, write.at, write.stamps) or {}
  end
  counter.used = counter.used + write.cost
  counter.requests = counter.requests + 1
  counter.plan, counter.plan_until = plan, write.plan_until or counter.plan_until
  counter.terms = write.terms or counter.terms
  return counter
end

function apply.adjust(counter, write)
  counter.used = write.clear_use and 0 or counter.used + write.units
  counter.requests = counter.requests + write.requests
  if counter.used < 0 or counter.requests < 0 or (write.seal and counter.sealed)
    or (write.amends and counter.rev == 0)
    or (write.within and counter.used > write.within + counter.granted)
    or not written_by(counter, write) then
    return nil
  end
  counter.granted = counter.granted + write.grant
  counter.sealed = counter.sealed or write.seal
  counter.plan_until = write.plan_until or counter.plan_until
  counter.plan, counter.terms = write.plan or counter.plan, write.terms or counter.terms
  return counter
end

function apply.touch(document, write)
  document.touched = write.at
  return document.body and document
end

local before, after, writes = { 0 }, { 1 }, {}
for i, key in ipairs(KEYS) do before[i + 1] = redis.call("GET", key) end

for i = 1, #KEYS do
  local write = cjson.decode(ARGV[i])
  local stored = before[i + 1] and cjson.decode(before[i + 1]) or {
    fmt = write.fmt, rev = 0, used = 0, requests = 0, granted = 0, plan_until = 0,
    stamps = {}, loads = {}, tokens = {}, carried = false, sealed = false,
  }
  if stored.fmt > write.fmt then return before end
  if write.kind == "replace" then
    if stored.rev ~= write.rev - 1 then return before end
    after[i + 1] = write.value
  else
    local counter = apply[write.kind](stored, write)
    if not counter then return before end
    after[i + 1] = cjson.encode(counter)
  end
  writes[i] = write
end

for i, key in ipairs(KEYS) do
  if writes[i].ttl then
    redis.call("SET", key, after[i + 1], "PX", writes[i].ttl)
  else
    redis.call("SET", key, after[i + 1])
  end
end
return after

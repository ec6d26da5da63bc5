-- `apply` of Spend, Replace and Adjust (counting/writes.py), on every key or on none.
-- ARGV[1] has the write for each key, as JSON. The answer is lines of text, which a client reads
-- faster than a list: 1 or 0, then each key's value as it now is, unless the caller has no use for it.
-- A write with a `field` is to a row of history, which is that field of its key's hash.

local function blank(format, revision)
  return {
    fmt = format, rev = revision, used = 0, requests = 0, granted = 0, plan_until = 0,
    stamps = {}, loads = {}, tokens = {}, carried = false, sealed = false,
  }
end

local function shift(list, newest, length)
  local shifted = { newest }
  for place = 2, length do shifted[place] = list[place - 1] end
  return shifted
end

local function written_by(counter, write)
  if write.serial > 0 and write.serial <= (counter.voided or 0) then return false end
  for _, id in ipairs(counter.tokens) do
    if id == write.id then return false end
  end
  counter.tokens = shift(counter.tokens, write.id, write.ids_kept)
  counter.rev = counter.rev + 1
  for _, name in ipairs({ "drawn", "pending" }) do
    local sum = (counter[name] or 0) + write[name]
    if sum < 0 then return false end
    counter[name] = sum > 0 and sum or nil
  end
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
  local quota, rate = allowance[1], allowance[2]
  local left = quota == cjson.null and math.huge
    or math.max(0, quota + counter.granted - counter.used)
  if left < write.cost or (write.drawn > 0 and left ~= write.cost) then return false end
  if rate == cjson.null then return true end
  local requests, window = rate[1], rate[2]
  if requests > write.stamps then return loads[tostring(window)].counts[1] <= requests end
  local oldest = counter.stamps[requests]
  return not oldest or oldest + window <= write.stamp
end

local apply = {}

function apply.spend(counter, write)
  local plan = write.plan or (counter.plan_until > write.at and counter.plan)
  local allowance = plan and write.allowances[plan]
  local loads = {}
  for window, bucket in pairs(write.buckets or {}) do
    loads[window] = with_request(counter.loads[window], bucket, write.span)
  end
  local starts_afresh = counter.rev == 0 and not next(loads)
  if not allowance or counter.sealed or (write.needs_carry and not counter.carried)
    or (write.replaces and write.replaces ~= counter.plan_until)
    or ((write.replaces or not write.plan) and write.expects ~= counter.terms)
    or (write.spec and write.spec ~= counter.spec and not starts_afresh)
    or not has_room(counter, write, allowance, loads) or not written_by(counter, write) then
    return nil
  end
  if write.spec then
    counter.spec, counter.loads = write.spec, loads
    counter.stamps = write.stamps > 0 and shift(counter.stamps, write.stamp, write.stamps) or {}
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
  local room = write.within and write.within + counter.granted - counter.used
  if ((counter.used < 0 or counter.requests < 0) and not write.below_zero)
    or (write.seal and counter.sealed) or (write.amends and counter.rev == 0)
    or (room and ((room < 0 and write.units > 0) or (room > 0 and write.drawn > 0)))
    or not written_by(counter, write) or (write.units < 0 and counter.drawn) then
    return nil
  end
  counter.granted = counter.granted + write.grant
  counter.sealed = counter.sealed or write.seal
  counter.plan_until = write.plan_until or counter.plan_until
  counter.plan, counter.terms = write.plan or counter.plan, write.terms or counter.terms
  counter.voided = write.voids and write.serial or counter.voided
  counter.facts = write.facts or counter.facts
  return counter
end

function apply.touch(document, write)
  document.touched = write.at
  return document.body and document
end

local call = cjson.decode(ARGV[1])
local before, after, answer = { 0 }, {}, { 1 }
for i, write in ipairs(call.writes) do
  if write.field then
    before[i + 1] = redis.call("HGET", KEYS[i], write.field) or ""
  else
    before[i + 1] = redis.call("GET", KEYS[i]) or ""
  end
end

for i, write in ipairs(call.writes) do
  local stored = before[i + 1] ~= "" and cjson.decode(before[i + 1]) or blank(call.fmt, 0)
  if stored.fmt > call.fmt then return table.concat(before, "\n") end
  if write.kind == "replace" then
    if stored.rev ~= write.rev - 1 then return table.concat(before, "\n") end
    after[i], answer[i + 1] = write.value or cjson.encode(blank(call.fmt, write.rev)), ""
  else
    local counter = apply[write.kind](stored, write)
    if not counter then return table.concat(before, "\n") end
    after[i] = cjson.encode(counter)
    answer[i + 1] = write.field and "" or after[i]
  end
end

for i, write in ipairs(call.writes) do
  if write.field then
    redis.call("HSET", KEYS[i], write.field, after[i])
    redis.call("PEXPIRE", KEYS[i], write.ttl)
  elseif write.ttl then
    redis.call("SET", KEYS[i], after[i], "PX", write.ttl)
  else
    redis.call("SET", KEYS[i], after[i])
  end
end
return table.concat(answer, "\n")

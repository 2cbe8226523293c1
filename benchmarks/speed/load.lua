-- Posts the lines of a file in turn, each with a new id in place of any "@id".
local bodies, requests, sent, threads, prefix = {}, {}, 0, {}, nil
wrk.headers["Content-Type"] = "application/json"
not_ok = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  prefix = args[2]
  for line in io.lines(args[1]) do
    table.insert(bodies, line)
    if not line:find("@id", 1, true) then
      requests[#bodies] = wrk.format("POST", nil, nil, line)
    end
  end
end

function request()
  sent = sent + 1
  local at = sent % #bodies + 1
  return requests[at] or wrk.format("POST", nil, nil, (bodies[at]:gsub("@id", prefix .. sent)))
end

function response(status)
  if status ~= 200 then
    not_ok = not_ok + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do
    failed = failed + thread:get("not_ok")
  end
  print(summary.requests, summary.duration, latency:percentile(50), latency:percentile(99), failed)
end

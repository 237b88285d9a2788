-- Tokens and cost of all attempts that have ended
-- An unknown cost is never counted as 0: `unknown_cost_share` is the share of attempts that `cost_usd` leaves out.
-- Reviews are not attempts: their cost is in `requests.review_cost_usd`.
SELECT
    agent,
    runner,
    model,
    count(*) AS attempts,
    sum(input_tokens) AS input_tokens,
    sum(cache_read_tokens) AS cache_read_tokens,
    sum(cache_write_tokens) AS cache_write_tokens,
    sum(output_tokens) AS output_tokens,
    round(sum(requests.cost_usd), 4) AS cost_usd, -- the bar
    round(1 - count(requests.cost_usd) / count(*), 4) AS unknown_cost_share
FROM requests
WHERE by_agent AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY agent, runner, model
ORDER BY cost_usd DESC NULLS LAST, attempts DESC, agent, runner, model;

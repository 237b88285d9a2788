-- Tokens and cost, by who used them
-- Attempts, reviews and second opinions all count. An unknown cost is never taken for 0: `unknown_cost_share` is the
-- share of them that `cost_usd` leaves out.
SELECT
    agent, runner, model, -- by
    count(*) FILTER (kind = 'attempt') AS attempts,
    count(*) FILTER (kind = 'review') AS reviews,
    count(*) FILTER (kind = 'second') AS second_opinions,
    sum(costs.input_tokens) AS input_tokens,
    sum(costs.cache_read_tokens) AS cache_read_tokens,
    sum(costs.cache_write_tokens) AS cache_write_tokens,
    sum(costs.output_tokens) AS output_tokens,
    round(sum(costs.cost_usd), 4) AS cost_usd, -- the bar
    round(1 - count(costs.cost_usd) / count(*), 4) AS unknown_cost_share
FROM costs
WHERE ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY ALL
ORDER BY cost_usd DESC NULLS LAST, attempts DESC, 1, 2, 3;

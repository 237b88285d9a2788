-- What shows that verified work is right, and what second opinions found
-- The first three kinds of test make work proven, and its own test makes it tested. Each pair of models has its own
-- row. A disagreement was `mended` by the first agent, or a person chose, or it still waits.
WITH counted AS (
    SELECT
        agent, runner, model, -- by
        second_model, proof
    FROM outcomes
    WHERE verified AND NOT repair AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
    UNION ALL BY NAME
    SELECT
        agent, runner, model, -- by
        second_model, opinion IN ('disagreed', 'mended') AS differed, opinion, choice, cost_usd
    FROM second_opinions
    WHERE ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
)
SELECT
    agent, runner, model, -- by
    second_model,
    count(proof) AS verified,
    round(avg((proof <> 'none')::INT), 4) AS with_test_rate, -- the bar
    count(*) FILTER (proof = 'hidden_test') AS hidden_test,
    count(*) FILTER (proof = 'independent_test') AS independent_test,
    count(*) FILTER (proof = 'given_test') AS given_test,
    count(*) FILTER (proof = 'own_test') AS own_test,
    count(*) FILTER (proof = 'none') AS untested,
    count(opinion) AS second_opinions,
    count(*) FILTER (differed) AS disagreed,
    round(disagreed / nullif(second_opinions, 0), 4) AS disagreement_rate,
    count(*) FILTER (opinion = 'mended') AS mended,
    count(*) FILTER (choice = 'first') AS took_first,
    count(*) FILTER (choice = 'second') AS took_second,
    count(*) FILTER (choice = 'note') AS sent_note,
    round(sum(cost_usd), 4) AS second_cost_usd,
    round(sum(cost_usd) / nullif(disagreed, 0), 4) AS per_disagreement_usd
FROM counted
GROUP BY ALL
ORDER BY with_test_rate DESC NULLS LAST, verified DESC, 1, 2, 3, 4;

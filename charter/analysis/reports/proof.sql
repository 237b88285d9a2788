-- What proves the verified work
-- A proof is a test that fails without the change. A hidden test is the strongest, and the agent's own the weakest.
SELECT
    agent,
    runner,
    model,
    count(*) AS verified,
    round(avg((proof <> 'none')::INT), 4) AS with_proof_rate, -- the bar
    count(*) FILTER (proof = 'hidden_test') AS hidden_test,
    count(*) FILTER (proof = 'given_test') AS given_test,
    count(*) FILTER (proof = 'own_test') AS own_test,
    count(*) FILTER (proof = 'none') AS unproven
FROM outcomes
WHERE outcomes.verified AND ended_at >= coalesce(getvariable('since'), '-infinity')::TIMESTAMPTZ
GROUP BY agent, runner, model
ORDER BY with_proof_rate DESC, count(*) DESC, agent, runner, model;

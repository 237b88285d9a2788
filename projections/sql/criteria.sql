-- One row for each success criterion of each packet.
CREATE MACRO raw.wording(text) AS rtrim(trim(regexp_replace(lower(text), '\s+', ' ', 'g')), '.');
CREATE VIEW criteria AS
WITH listed AS (
    SELECT
        id, result_request, criteria_met, confirmed_by AS confirmers,
        unnest(success_criteria) AS criterion, generate_subscripts(success_criteria, 1) AS number
    FROM packets
), reports AS (
    SELECT request, arg_max(claim.criteria_met, seq) AS said
    FROM raw.log WHERE type = 'request.reported' GROUP BY request
)
SELECT
    id AS packet,                           -- The packet.
    number,                                 -- Its place in the packet's list, from 1.
    criterion,                              -- Its text.
    criteria_met[criterion] AS met,         -- What the result says. Null if nothing confirmed it.
    confirmers[criterion] AS confirmed_by,  -- Who or what confirmed it.
    [each.value FOR each IN map_entries(said) IF raw.wording(each.key) = raw.wording(criterion)][1]
        AS claimed,                         -- What the agent said of it. Null if it said nothing.
    result_request AS request               -- The request that gave the result.
FROM listed LEFT JOIN reports ON reports.request = result_request;

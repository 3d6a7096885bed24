-- Version 2 kept one credit for all kinds. An account keeps that credit for each kind, but only as
-- far as confirmed results of that kind stand behind it.

INSERT INTO credits (account, kind, count)
SELECT account, kind, min(count(DISTINCT results.id), iif(erred, 100, 10) - owed)
FROM (SELECT id AS result, worker, sha256 FROM results UNION
      SELECT result, worker, sha256 FROM checks) AS answers
JOIN results ON results.id = result AND results.sha256 = answers.sha256
JOIN workers ON number = answers.worker
JOIN old_accounts ON old_accounts.id = account
WHERE confirmer != number AND NOT empty
GROUP BY account, kind;

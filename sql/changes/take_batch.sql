WITH taken AS (DELETE FROM {entries} RETURNING sign, image)
{into}
SELECT sum(sign), image FROM taken GROUP BY image HAVING sum(sign) <> 0

(SELECT * FROM {rows}
 WHERE ctid >= format('(%s,0)', {first})::tid AND ctid < format('(%s,0)', {first} + {pages})::tid
   AND {wanted}) AS archiver_rows

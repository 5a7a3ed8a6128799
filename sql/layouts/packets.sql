SELECT {key_of_row}, {arrays}
FROM {rows}
GROUP BY {key} {alone}

INSERT INTO {schema}.contents (name, layout, parent, bound, link_role, write_function)
VALUES ({tag}, {layout}, {parent}, {bound}, {link_role}, {write_function})
ON CONFLICT (name) DO UPDATE SET link_role = excluded.link_role, write_function = excluded.write_function;
INSERT INTO {schema}.columns (tag, stored, name, hash) VALUES {columns}

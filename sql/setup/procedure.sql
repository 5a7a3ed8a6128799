-- A lesser admin could install it too, but to no use.
DO $do$
BEGIN
    IF NOT current_setting('is_superuser')::boolean THEN
        RAISE insufficient_privilege;
    END IF;
END
$do$;
DROP PROCEDURE IF EXISTS {name};
{create};
REVOKE ALL ON PROCEDURE {name} FROM PUBLIC;
GRANT EXECUTE ON PROCEDURE {name} TO {role}

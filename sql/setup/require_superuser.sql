DO $do$
BEGIN
    IF NOT current_setting('is_superuser')::boolean THEN
        RAISE insufficient_privilege;
    END IF;
END
$do$

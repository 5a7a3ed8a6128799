-- A restored dump may have given the procedure an owner that cannot do its work.
SELECT EXISTS (
    SELECT FROM pg_proc p JOIN pg_roles owner ON owner.oid = p.proowner
    WHERE p.pronamespace = to_regnamespace({schema}) AND p.proname = {name}
      AND owner.rolsuper AND has_function_privilege(p.oid, 'EXECUTE'))

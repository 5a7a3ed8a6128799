-- Whether the event trigger fires; no row if it does not exist.
SELECT evtenabled IN ('O', 'A') FROM pg_event_trigger WHERE evtname = {name}

COMMENT ON FUNCTION serialgrain.time_zone() IS 'the time zone in which documents are dated';

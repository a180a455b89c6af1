convtune_folder(USES core)
convtune_embed(convtune_cache embedded_cache_schema ${PROJECT_SOURCE_DIR}/docs/cache-export.schema.json)
convtune_embed(convtune_cache embedded_choices_header choices.hpp.in)

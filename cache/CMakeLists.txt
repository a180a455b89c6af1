convtune_folder(SOURCES cache.cpp contents.cpp entry.cpp format.cpp growing_file.cpp search.cpp USES core)
convtune_embed(convtune_cache embedded_cache_schema ${PROJECT_SOURCE_DIR}/docs/cache-export.schema.json)

convtune_folder(USES tuner)

file(GLOB assets CONFIGURE_DEPENDS assets/*.html assets/*.svg assets/*.css assets/*.js)
convtune_embed(convtune_report report_asset_files ${assets})

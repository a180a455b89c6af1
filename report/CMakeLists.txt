convtune_folder(SOURCES figures.cpp listing.cpp progress.cpp ranking.cpp roofline.cpp summary.cpp svg.cpp table.cpp
                USES core)

# What decodes users' files.
find_package(TIFF REQUIRED)
if(NOT TARGET lib::csv)
    qd_find_library(csv csv.h)
endif()
qd_find_library(exif libexif/exif-data.h)
qd_find_library(stb stb/stb_image_resize.h)
qd_find_library(unistring uninorm.h)
target_link_libraries(qd_master PUBLIC TIFF::TIFF PRIVATE lib::csv lib::exif lib::stb lib::unistring)

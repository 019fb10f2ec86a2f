# What decodes users' files.
find_package(TIFF REQUIRED)
if(NOT TARGET lib::csv)
    qd_find_library(csv csv.h)
endif()
qd_find_library(exif libexif/exif-data.h)
qd_find_library(stb stb/stb_image_resize.h)
qd_find_library(unistring uninorm.h)
qd_find_library(webp webp/decode.h)
qd_find_library(webpdemux webp/demux.h)
qd_find_library(zip zip.h)
target_link_libraries(qd_master PUBLIC TIFF::TIFF lib::webp lib::zip
    PRIVATE lib::csv lib::exif lib::stb lib::unistring lib::webpdemux)

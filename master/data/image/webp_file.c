/* WebP. Its decoder of animations takes still pictures too, and finds their EXIF data. */
#include "master/data/image/decoders.h"

#include <string.h>
#include <webp/demux.h>

static bool take_frame(qd_decoding *d, WebPAnimDecoder *decoder,
                       const WebPBitstreamFeatures *features)
{
    WebPAnimInfo info;
    uint8_t *frame = NULL;
    int time = 0;
    if (!decoder || !WebPAnimDecoderGetInfo(decoder, &info) ||
        !WebPAnimDecoderGetNext(decoder, &frame, &time))
        return qd_reject(d->err, "it is truncated or damaged");
    if (!qd_decoding_allocate(d, info.canvas_width, info.canvas_height, 4,
                              (qd_number_type){'u', 1}))
        return false;
    memcpy(d->image->pixels, frame, (size_t)info.canvas_width * info.canvas_height * 4);
    d->image->raster.alpha = features->has_alpha;
    d->image->raster.channels = features->has_alpha ? 4 : 3;
    qd_decoding_describe_raster(d);
    d->image->traits.lossy = features->format != 2;
    d->image->traits.animated = info.frame_count > 1;
    WebPChunkIterator exif;
    if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder), "EXIF", 1, &exif)) {
        qd_decoding_read_orientation(d, exif.chunk.bytes, exif.chunk.size);
        WebPDemuxReleaseChunkIterator(&exif);
    }
    return true;
}

bool qd_decode_webp(qd_decoding *d)
{
    const WebPData data = {(const uint8_t *)d->file.data, d->file.size};
    WebPBitstreamFeatures features;
    if (WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK)
        return qd_reject(d->err, "it is truncated or damaged");
    if (!qd_decoding_check_size(d, features.width, features.height, 4, 1))
        return false;
    WebPAnimDecoder *decoder = WebPAnimDecoderNew(&data, NULL);
    bool ok = take_frame(d, decoder, &features);
    WebPAnimDecoderDelete(decoder);
    return ok;
}

/* Getting the weights of timm/resnet18.a1_in1k. */
#pragma once

#include "common/base/crypto.h"

#define QD_PRETRAINED_FEATURES "resnet18"

/* Makes sure that the cache has them as a blob: from Hugging Face's cache, or else downloaded. It
 * heeds that client's HF_HOME, HF_HUB_CACHE, HF_ENDPOINT and HF_HUB_OFFLINE. Where they cannot be
 * had, that is bad input. */
bool qd_pretrained_fetch(qd_digest *digest, qd_error *err);

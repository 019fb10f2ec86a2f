/* The table of every key that a config may hold. */
#pragma once

#include "common/config/config.h"
#include "common/config/tree.h"

enum { QD_CONFIG_FORMAT = 1, QD_MAX_SETTINGS = 256 };

typedef enum {
    QD_TYPE_ANY, /* not looked at */
    QD_TYPE_FORMAT,
    QD_TYPE_FLAG,
    QD_TYPE_INTEGER,
    QD_TYPE_INTEGER_OR_AUTO,
    QD_TYPE_REAL,
    QD_TYPE_REAL_PAIR,
    QD_TYPE_REAL_PAIR_OR_AUTO,
    QD_TYPE_IMAGE_SIZE,
    QD_TYPE_CHOICE,
    QD_TYPE_PATH,
    QD_TYPE_FEATURES,
    QD_TYPE_DIGEST,
    QD_TYPE_HOST,
    QD_TYPE_SUBNET,
    QD_TYPE_PORTS, /* two ints, first and last */
    QD_TYPE_TEXT,  /* in an array of char */
    QD_TYPE_OWN,   /* its codec reads and writes it */
} qd_setting_type;

typedef enum {
    QD_FOR_MASTER,  /* stored in qd_config */
    QD_FOR_CLIENTS, /* stored, and sent to the clients */
    QD_FIXED,       /* always written as its default */
    QD_NO_EFFECT,   /* accepted; a value other than the default logs `help` */
} qd_setting_role;

/* Where several names share a value, the first is the one that is written. */
typedef struct {
    const char *name;
    int value;
} qd_choice;

/* A value with a structure of its own, which is zero unless it is given. */
typedef struct {
    const char *phrase; /* what is allowed */
    /* The keys before it in the table have been read. An error names place and key. */
    bool (*read)(qd_config *config, const qd_branch *given, const char *key, qd_error *err);
    /* Appends what follows "key:". Each further line starts with `indent` spaces or more. */
    void (*write)(const qd_config *config, int indent, qd_bytes *out);
    void (*release)(qd_config *config); /* optional */
} qd_codec;

typedef struct {
    const char *key;
    qd_setting_type type;
    qd_setting_role role;
    size_t offset, size;             /* of the field in qd_config; size 0 if there is none */
    const char *fallback;            /* the default as YAML; NULL leaves the field zero */
    const char *lipizzaner_fallback; /* for the other trainers, where that differs */
    double min, max;                 /* max INFINITY: as much as an int64_t or a float holds */
    int automatic;                   /* what `auto` is stored as */
    const qd_choice *choices;        /* ends with a NULL name */
    const qd_codec *codec;
    const char *help; /* keys without effect that share one are reported in one line */
} qd_setting;

/* Keys of one section are adjacent, and trainer.name precedes all whose default it picks. */
extern const qd_setting qd_settings[];
extern const int qd_setting_count;

/* Defaults that only some trainers have. They win over both of the setting's own. */
typedef struct {
    unsigned trainers; /* a bit for each qd_trainer_name */
    const char *key, *value;
} qd_trainer_default;

/* Ends with a NULL key. */
extern const qd_trainer_default qd_trainer_defaults[];

/* What each qd_recipe takes in place of a key's own default; NULL leaves that. */
typedef struct {
    const char *key, *values[QD_PLAIN_RECIPE];
} qd_recipe_default;

/* Ends with a NULL key. */
extern const qd_recipe_default qd_recipe_defaults[];
/* The key's bit in qd_config.unsettled, or 0. */
unsigned qd_recipe_default_bit(const char *key);

/* The default as YAML, or NULL. */
const char *qd_setting_default(const qd_setting *setting, qd_trainer_name trainer);

/* Whether the setting belongs in a resolved config. */
static inline bool qd_setting_has_effect(const qd_setting *setting)
{
    return setting->role != QD_NO_EFFECT;
}

/* NULL if no choice has the value. */
const char *qd_choice_name(const qd_choice *choices, int64_t value);

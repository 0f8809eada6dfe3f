#define INT_MAX __INT_MAX__
#define UINT_MAX (2U * INT_MAX + 1U)

/* Python cannot read or set the rounding and flush-to-zero modes itself. */
#include <fenv.h>
#include <float.h>
#include <stdint.h>
#include <string.h>

static femode_t saved_mode;
static int saved_behaviour;

/* The modes' bits include sticky exception flags on x86, so what they do is compared instead. */
static int behaviour(void) {
  volatile float tiny = FLT_MIN;
  tiny = tiny / 2;
  return 2 * fegetround() + (tiny * 2 == 0);
}

void save_float_mode(void) {
  fegetmode(&saved_mode);
  saved_behaviour = behaviour();
}

/* Returns the bits of the mode that it has replaced if that was another, and otherwise 0. */
uint64_t restore_float_mode(void) {
  if (behaviour() == saved_behaviour) return 0;
  femode_t mode = {0};
  fegetmode(&mode);
  fesetmode(&saved_mode);
  uint64_t bits = 0;
  memcpy(&bits, &mode, sizeof mode);
  return bits;
}

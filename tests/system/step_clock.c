// Preloaded into a service: sets the wall clock that Rust reads an hour back while the file $CLOCK_STEP_FILE exists.

#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define STEP_SECONDS 3600

int clock_gettime(clockid_t clock, struct timespec *time) {
    int (*original)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
    int result = original(clock, time);
    if (result == 0 && clock == CLOCK_REALTIME && access(getenv("CLOCK_STEP_FILE"), F_OK) == 0) {
        time->tv_sec -= STEP_SECONDS;
    }
    return result;
}

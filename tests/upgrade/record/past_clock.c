// Preloaded into the released binaries: sets the wall clock that Rust reads one year back.
// libfaketime also changes gettimeofday, which makes librdkafka's timed waits expire at once.

#include <dlfcn.h>
#include <time.h>

static constexpr time_t OFFSET_SECONDS = 365 * 24 * 3600;

int clock_gettime(clockid_t clock, struct timespec *time) {
    typeof(clock_gettime) *original = dlsym(RTLD_NEXT, "clock_gettime");
    int result = original(clock, time);
    if (result == 0 && clock == CLOCK_REALTIME) {
        time->tv_sec -= OFFSET_SECONDS;
    }
    return result;
}

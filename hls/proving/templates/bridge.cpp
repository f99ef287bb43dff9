// The main program of a C simulation; csim.py fills in the fields between at signs.
//   csim                  lists the top function's arrays: name, size, width, fraction, signed,
//                         and fails if the weights to be synthesised are not those simulated
//   csim N                reads the first N arrays from stdin and writes the others to stdout,
//                         again and again, as 64 bits per element
//   csim N trace          also lists each layer's values on stderr
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

namespace tridoa {

bool tracing = false;

template <class T, size_t N> void tap(const char *name, T (&values)[N]) {
    if (!tracing)
        return;
    fprintf(stderr, "tap %s", name);
    for (const T &value : values)
        fprintf(stderr, " %a", value.to_double());
    fprintf(stderr, "\n");
}

// The last layer writes through a pointer, and its values are the result.
template <class T> void tap(const char *, T *&) {}

struct Array {
    std::function<void()> describe, write;
    std::function<bool()> read;
};

template <class T, size_t N> Array array(const char *name, T (&values)[N]) {
    auto describe = [name] {
        T least, ones;
        least.range() = 1;
        ones.range() = ~uint64_t(0);
        int fraction = -std::ilogb(least.to_double());
        printf("%s %zu %d %d %d\n", name, N, T::width, fraction, ones.to_double() < 0);
    };
    auto write = [&values] {
        for (T &value : values) {
            uint64_t bits = value.range().to_uint64();
            fwrite(&bits, sizeof bits, 1, stdout);
        }
    };
    auto read = [&values] {
        uint64_t bits;
        for (T &value : values) {
            if (fread(&bits, sizeof bits, 1, stdin) != 1)
                return false;
            value.range() = bits;
        }
        return true;
    };
    return {describe, write, read};
}

template <class T, size_t N> void compare(const char *name, T (&loaded)[N], double (&literals)[N]) {
    for (size_t i = 0; i < N; i++)
        if (T(literals[i]) != loaded[i]) {
            fprintf(stderr, "ERROR: HLS would build %.17g as element %zu of weights/%s.h, ",
                    T(literals[i]).to_double(), i, name);
            fprintf(stderr, "where %s.txt gives %.17g\n", name, loaded[i].to_double());
            return;
        }
}

} // namespace tridoa

@SOURCE@

// The simulation loads weights/*.txt, but HLS builds the other branch of weights/*.h. That branch
// is compiled here with each type as double, and converted in a loop: g++ takes minutes over some
// thousands of ap_fixed constructors.
#define __SYNTHESIS__
namespace tridoa_synthesised {
@HEADERS@
}
#undef __SYNTHESIS__

// hls4ml's headers declare these for projects that were written with tracing on.
namespace nnet {
bool trace_enabled = true;
std::map<std::string, void *> *trace_outputs = new std::map<std::string, void *>;
size_t trace_type_size = sizeof(double);
} // namespace nnet

@NAMESPACE@

static void simulate(const std::vector<tridoa::Array> &arrays, size_t inputs, std::function<void()> top) {
    for (;;) {
        for (size_t i = 0; i < inputs; i++)
            if (!arrays[i].read())
                return;
        top();
        for (size_t i = inputs; i < arrays.size(); i++)
            arrays[i].write();
    }
}

int main(int tridoa_count, char **tridoa_words) {
    @DECLARATIONS@
    std::vector<tridoa::Array> tridoa_arrays = {@ARRAYS@};
    tridoa::tracing = tridoa_count > 2;
    if (tridoa_count > 1)
        simulate(tridoa_arrays, atoi(tridoa_words[1]), [] { @CALL@; });
    else {
        @CALL@; // loads the weights
        @COMPARISONS@
        for (const tridoa::Array &each : tridoa_arrays)
            each.describe();
    }
}

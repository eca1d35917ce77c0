// Benchmarks in C++17, for `adaptbench run`. This header only declares them and passes calls on: the engine,
// in Python, measures. adaptbench/cpp/abi.py is its other half.
#pragma once

// Not <string> or <vector>, which would add a second to every build.
#include <cxxabi.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <exception>
#include <initializer_list>
#include <type_traits>

#if __has_include(<cuda_runtime_api.h>) && !defined(ADAPTBENCH_NO_CUDA)
#include <cuda_runtime_api.h>
#define ADAPTBENCH_HAS_CUDA_
#endif
struct CUstream_st;  // a cudaStream_t points to one

#define ADAPTBENCH_EXPORT_ extern "C" __attribute__((visibility("default"), used))
// Or the loader would merge the variables of all the libraries in a process.
#define ADAPTBENCH_HIDDEN_ __attribute__((visibility("hidden")))

namespace adaptbench {

class State;

// Makes the compiler compute `value`, in host code that would otherwise be optimized away.
template <class Type>
inline void keep(const Type& value) { asm volatile("" : : "r"(&value) : "memory"); }

// 2^first, 2^(first + step) and so on up to 2^last, for an axis.
inline auto powers_of_two(int first, int last, int step = 1) {
  struct {
    long long values[63];
    int count;
    const long long* begin() const { return values; }
    const long long* end() const { return values + count; }
  } powers{};
  for (int power = first; power <= last && power >= 0 && power < 63 && step > 0; power += step)
    powers.values[powers.count++] = 1LL << power;
  return powers;
}

namespace detail {

// A C string, or a std::string.
struct Text {
  const char* characters;
  Text(const char* text) : characters(text) {}
  template <class String, class = decltype(&String::c_str)>
  Text(const String& text) : characters(text.c_str()) {}
};

// For plain data that lasts as long as the process.
template <class Item>
struct List {
  Item* items = nullptr;
  size_t count = 0;
  void add(Item item) {
    if (!(items = static_cast<Item*>(realloc(items, (count + 1) * sizeof(Item))))) abort();
    items[count++] = item;
  }
  Item* begin() const { return items; }
  Item* end() const { return items + count; }
};

// What crosses to Python. Any change to these, or to an existing request, needs a new version.
constexpr int abi_version = 1;
struct Value {
  char kind = 0;  // bool, int, unsigned, float, double or string, by its first letter
  long long integer = 0;
  double number = 0;
  const char* text = nullptr;

  Value() = default;
  template <class Type>
  Value(const Type& value) {
    if constexpr (std::is_convertible_v<const Type&, Text>) {
      kind = 's';
      text = Text(value).characters;
    } else if constexpr (std::is_floating_point_v<Type>) {
      kind = std::is_same_v<Type, float> ? 'f' : 'd';
      number = static_cast<double>(value);
    } else {
      static_assert(std::is_integral_v<Type> || std::is_enum_v<Type>, "a value is a number or a string");
      kind = std::is_same_v<Type, bool> ? 'b' : std::is_unsigned_v<Type> ? 'u' : 'i';
      integer = static_cast<long long>(value);
    }
  }
};
struct Callable {
  double (*repeat)(void* target, long long count) = nullptr;  // seconds, or one of these two:
  void* target = nullptr;
};
constexpr double has_failed = -1, said_false = -2;
// Sets `done` unless Python has raised an exception, which it keeps for when we have returned.
using Engine = void (*)(const char* request, const char* name, Value* value, bool* done);

// Unwinds the benchmark. No std::exception, so that the benchmark's own handlers let it through.
struct Leave {};
struct Failure {
  char cause[256];
  Failure(const char* what, const char* why) { snprintf(cause, sizeof cause, "%s (%s)", what, why); }
};

inline Value ask(Engine engine, const char* request, const char* name, Value value = {}) {
  bool done = false;
  engine(request, name, &value, &done);
  if (!done) throw Leave{};
  return value;
}

// Call it in a handler: hands the exception to Python as words.
inline void report(Engine engine) noexcept {
  auto* type = abi::__cxa_current_exception_type();
  char* demangled = type ? abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr) : nullptr;
  const char* name = demangled ? demangled : "unknown";
  char cause[4096] = "";
  bool is_from_python = false, done;
  try { throw; }
  catch (const Leave&) { is_from_python = true; }
  catch (const Failure& failure) { snprintf(cause, sizeof cause, "%s", failure.cause); }
  catch (const std::exception& error) { snprintf(cause, sizeof cause, "%s: %s", name, error.what()); }
  catch (const char* text) { snprintf(cause, sizeof cause, "%s", text); }
  catch (...) { snprintf(cause, sizeof cause, "an exception of type %s", name); }
  free(demangled);
  Value none;
  if (!is_from_python) engine("fail", cause, &none, &done);
}

template <class Type>
void consume(const Type& returned) { keep(returned); }

// One library may hold files of both kinds, so the two functions need different symbols.
#ifdef ADAPTBENCH_HAS_CUDA_
inline void consume(cudaError_t status) {
  if (status != cudaSuccess) throw Failure(cudaGetErrorName(status), cudaGetErrorString(status));
}
// The library has a CUDA runtime of its own, so the engine cannot see a launch that this one refused.
inline namespace with_cuda {
inline void check_gpu(bool wait) { consume(wait ? cudaDeviceSynchronize() : cudaGetLastError()); }
}
#else
inline namespace without_cuda { inline void check_gpu(bool) {} }
#endif
using CheckGpu = void (*)(bool wait);

// After an illegal access every CUDA call fails, and Thrust's destructors then throw, which would abort the
// process and lose the cause. So we jump past them: that process measures nothing more in any case.
struct Guard {
  Engine engine;
  CheckGpu check_gpu;
  jmp_buf exit;
};
ADAPTBENCH_HIDDEN_ inline thread_local Guard* innermost = nullptr;
ADAPTBENCH_HIDDEN_ inline std::terminate_handler usual_terminate = nullptr;
ADAPTBENCH_HIDDEN_ inline void on_terminate() {
  bool is_dead = false;
  try {
    if (innermost && innermost->check_gpu) innermost->check_gpu(true);
  } catch (...) {
    report(innermost->engine);
    is_dead = true;
  }
  if (is_dead) longjmp(innermost->exit, 1);
  usual_terminate();
}

// Runs the user's code for Python, which no exception may reach.
template <class Work>
void guarded(Engine engine, CheckGpu check_gpu, Work work) noexcept {
  Guard guard{engine, check_gpu, {}}, *const outer = innermost;
  const std::terminate_handler earlier = std::set_terminate(on_terminate);
  if (earlier != on_terminate) usual_terminate = earlier;
  innermost = &guard;
  if (setjmp(guard.exit) == 0) {
    try { work(); } catch (...) { report(engine); }
  }
  innermost = outer;
  std::set_terminate(earlier);
}

inline double now_secs() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  static const time_t first = now.tv_sec;  // so that a double still holds nanoseconds
  return static_cast<double>(now.tv_sec - first) + 1e-9 * static_cast<double>(now.tv_nsec);
}

enum Role { timed, resetting, checking };
template <Role Which, class Function>
struct Hook { Function function; State* state = nullptr; };

template <class Type>
struct Tag { using type = Type; };
template <class... Types>
struct TypeAxis { const char *name, *written; };

}  // namespace detail

// For State::run. It runs untimed before every call.
template <class Function>
detail::Hook<detail::resetting, Function> reset(Function function) { return {function}; }

// For State::run. It runs untimed after the first call and the last, and fails by returning false.
template <class Function>
detail::Hook<detail::checking, Function> check(Function function) { return {function}; }

// One specialization's link to the engine.
class State {
 public:
  State(detail::Engine engine, detail::CheckGpu check_gpu) : engine_(engine), check_gpu_(check_gpu) {
    size_ = static_cast<size_t>(ask("size").integer);
    seed_ = static_cast<unsigned long long>(ask("seed").integer);
  }
  State(const State&) = delete;

  // The value of an axis or an option. A type axis gives the type's name.
  template <class Type>
  Type get(detail::Text name) const {
    if constexpr (std::is_convertible_v<const char*, Type> && !std::is_arithmetic_v<Type>) {
      return ask("get", name.characters, "").text;
    } else {
      detail::Value wanted = Type{};
      wanted.integer = sizeof(Type);
      const detail::Value value = ask("get", name.characters, wanted);
      if constexpr (std::is_floating_point_v<Type>) return static_cast<Type>(value.number);
      else return static_cast<Type>(value.integer);
    }
  }
  size_t size() const { return size_; }              // --size, in bytes
  unsigned long long seed() const { return seed_; }  // --seed

  // The stream that is timed.
  CUstream_st* stream() {
    if (!knows_stream_) stream_ = reinterpret_cast<CUstream_st*>(ask("stream").integer);
    knows_stream_ = true;
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    if (!stream_) return reinterpret_cast<CUstream_st*>(1);  // the legacy stream, which 0 does not name here
#endif
    return stream_;
  }
  // Times a stream of your own instead.
  void set_stream(CUstream_st* stream) {
    ask("set_stream", "", reinterpret_cast<size_t>(stream));
    stream_ = stream;
    knows_stream_ = true;
  }

  // What one call does. Reads and writes count items of the type, or bytes without one.
  void set_items(detail::Value count) { ask("set_items", "", count); }
  template <class Type = char>
  void add_reads(long long items) { ask("add_reads", "", items * static_cast<long long>(sizeof(Type))); }
  template <class Type = char>
  void add_writes(long long items) { ask("add_writes", "", items * static_cast<long long>(sizeof(Type))); }
  void add_flops(detail::Value count, const char* dtype = "float32") { ask("add_flops", dtype, count); }

  // A figure of your own, as a column: a number, a bool or text.
  void record(detail::Text name, detail::Value value) { ask("record", name.characters, value); }

  // Leaves the benchmark, and lists this specialization as skipped.
  [[noreturn]] void skip(detail::Text reason) {
    ask("skip", reason.characters);
    throw detail::Leave{};
  }

  // Measures `function`. The hooks are adaptbench::reset(...) and adaptbench::check(...), in any order.
  // If any of them returns a cudaError_t, it must be cudaSuccess.
  template <class Function, detail::Role... Roles, class... Hooks>
  void run(Function function, detail::Hook<Roles, Hooks>... hooks) {
    static_assert(std::is_invocable_v<Function&>, "state.run takes a callable with no parameters");
    static_assert((0 + ... + (1 << Roles)) == (0 | ... | (1 << Roles)), "one reset and one check at most");
    if (check_gpu_) check_gpu_(false);  // for the set-up's errors
    stream();
    detail::Hook<detail::timed, Function&> timed{function, this};
    detail::Callable callables[3] = {{repeat<detail::timed, Function&>, &timed}};
    ((hooks.state = this, callables[Roles] = {repeat<Roles, Hooks>, &hooks}), ...);
    ask("run", "", reinterpret_cast<size_t>(callables));
  }

 private:
  detail::Value ask(const char* request, const char* name = "", detail::Value value = {}) const {
    if (is_timing_) throw detail::Failure("a call of the State would be timed", request);
    return detail::ask(engine_, request, name, value);
  }

  // The loop and the clock are on this side, since a call from Python takes longer than much host code does.
  template <detail::Role Which, class Function>
  __attribute__((noinline))  // out of reach of setjmp, which would keep the compiler from optimizing it
  static double loop(Function& function, long long count, detail::CheckGpu check_gpu) {
    using Returned = std::decay_t<decltype(function())>;
    bool passed = true;
    const double started = detail::now_secs();
    for (long long call = 0; call < count; ++call) {
      if constexpr (std::is_void_v<Returned>) function();
      else if constexpr (Which == detail::checking && !std::is_enum_v<Returned>) passed = !!function();
      else detail::consume(function());
      asm volatile("" : : : "memory");  // or the compiler may do many calls' work once
      if (check_gpu) check_gpu(false);
    }
    return passed ? detail::now_secs() - started : detail::said_false;
  }

  template <detail::Role Which, class Function>
  static double repeat(void* target, long long count) noexcept {
    auto& hook = *static_cast<detail::Hook<Which, Function>*>(target);
    State* const state = hook.state;
    double secs = detail::has_failed;
    state->is_timing_ = Which == detail::timed;
    detail::guarded(state->engine_, state->check_gpu_,
                    [&] { secs = loop<Which>(hook.function, count, state->check_gpu_); });
    state->is_timing_ = false;
    return secs;
  }

  detail::Engine engine_;
  detail::CheckGpu check_gpu_;  // none for host code, which must not start CUDA
  size_t size_ = 0;
  unsigned long long seed_ = 0;
  CUstream_st* stream_ = nullptr;
  bool knows_stream_ = false, is_timing_ = false;
};

// What the ADAPTBENCH macros return. Python checks what is declared, by the rules of its own decorator.
class Benchmark {
  using Text = detail::Text;
  using Value = detail::Value;

 public:
  Benchmark& axis(Text name, std::initializer_list<Value> values) {
    return axis<std::initializer_list<Value>>(name, values);
  }
  template <class Range>
  Benchmark& axis(Text name, const Range& values) {
    declare("axis", name, {});
    for (const auto& value : values) declare("value", name, value);
    return *this;
  }
  Benchmark& name(Text text) { return declare("name", "", text.characters); }
  Benchmark& tag(Text text) { return declare("tag", "", text.characters); }
  Benchmark& device(Text gpu_or_cpu) { return declare("device", "", gpu_or_cpu.characters); }
  Benchmark& baseline(Text axis, Value value) { return declare("baseline", axis, value); }
  Benchmark& option(Text name, Value fallback) { return declare("option", name, fallback); }
  Benchmark& setting(Text name, Value value) { return declare("setting", name, value); }

  // The rest is for the macros and the entry points.
  struct Declaration { const char *what, *name; Value value; };
  detail::List<Declaration> declarations;
  detail::List<void (*)(State&)> functions;  // for each choice of types, the last axis changing fastest
  detail::CheckGpu check_gpu = nullptr;

  Benchmark& declare(const char* what, Text name, Value value) {
    if (value.text) value.text = strdup(value.text);
    declarations.add({what, strdup(name.characters), value});
    return *this;
  }
};

namespace detail {

ADAPTBENCH_HIDDEN_ inline List<Benchmark*>& registry() {
  static List<Benchmark*> benchmarks;
  return benchmarks;
}

template <class... Chosen, class Pick>
void instantiate(Benchmark& benchmark, Pick pick) { benchmark.functions.add(pick(Tag<Chosen>{}...)); }
template <class... Chosen, class Pick, class... Types, class... Rest>
void instantiate(Benchmark& benchmark, Pick pick, TypeAxis<Types...>, Rest... rest) {
  (instantiate<Chosen..., Types>(benchmark, pick, rest...), ...);
}

template <class Pick, class... Axes>
Benchmark& add(const char* name, const char* location, CheckGpu check_gpu, Pick pick, Axes... axes) {
  Benchmark& benchmark = *new Benchmark;
  registry().add(&benchmark);
  benchmark.check_gpu = check_gpu;
  benchmark.declare("benchmark", location, name);
  (benchmark.declare("types", axes.name, axes.written), ...);
  instantiate<>(benchmark, pick, axes...);
  return benchmark;
}

}  // namespace detail
}  // namespace adaptbench

#define ADAPTBENCH_QUOTE_(...) #__VA_ARGS__
#define ADAPTBENCH_TEXT_(...) ADAPTBENCH_QUOTE_(__VA_ARGS__)
#define ADAPTBENCH_PASTE_(first, second) first##second
#define ADAPTBENCH_NAME_(number) ADAPTBENCH_PASTE_(adaptbench_declared_, number)
#define ADAPTBENCH_ADD_(name, ...)                                                                      \
  [[maybe_unused]] static ::adaptbench::Benchmark& ADAPTBENCH_NAME_(__COUNTER__) =                      \
      ::adaptbench::detail::add(name, __FILE__ ":" ADAPTBENCH_TEXT_(__LINE__),                          \
                                ::adaptbench::detail::check_gpu, __VA_ARGS__)

// Declares `void function(adaptbench::State&)`.
#define ADAPTBENCH(...) \
  ADAPTBENCH_ADD_(#__VA_ARGS__, []() -> void (*)(::adaptbench::State&) { return __VA_ARGS__; })

// Declares a template for each of the types, which are named as they are written here.
#define ADAPTBENCH_TYPES(function, axis, ...) ADAPTBENCH_PRODUCT(function, ADAPTBENCH_AXIS(axis, __VA_ARGS__))

// Declares a template of several parameters, with one ADAPTBENCH_AXIS for each, for every combination.
#define ADAPTBENCH_PRODUCT(function, ...)                                                               \
  ADAPTBENCH_ADD_(#function, [](auto... tags) -> void (*)(::adaptbench::State&) {                       \
    return function<typename decltype(tags)::type...>;                                                  \
  }, __VA_ARGS__)
#define ADAPTBENCH_AXIS(axis, ...) \
  (::adaptbench::detail::TypeAxis<__VA_ARGS__>{axis, ADAPTBENCH_TEXT_(__VA_ARGS__)})

// The entry points. No exception leaves them.
ADAPTBENCH_EXPORT_ inline int adaptbench_abi_version() { return adaptbench::detail::abi_version; }

ADAPTBENCH_EXPORT_ inline void adaptbench_describe(adaptbench::detail::Engine engine) noexcept {
  using namespace adaptbench::detail;
  try {
#ifdef __CUDACC_VER_MAJOR__
    ask(engine, "nvcc", ADAPTBENCH_TEXT_(__CUDACC_VER_MAJOR__) "." ADAPTBENCH_TEXT_(__CUDACC_VER_MINOR__) "."
                        ADAPTBENCH_TEXT_(__CUDACC_VER_BUILD__));
#endif
#ifdef __clang__
    ask(engine, "host_compiler", "clang " __clang_version__);
#else
    ask(engine, "host_compiler", "gcc " __VERSION__);
#endif
    for (adaptbench::Benchmark* benchmark : registry())
      for (auto& declared : benchmark->declarations)
        ask(engine, declared.what, declared.name, declared.value);
  } catch (...) {
    report(engine);
  }
}

ADAPTBENCH_EXPORT_ inline void adaptbench_run(adaptbench::detail::Engine engine, size_t number, size_t types,
                                              bool on_gpu) noexcept {
  using namespace adaptbench::detail;
  const adaptbench::Benchmark& benchmark = *registry().items[number];
  const CheckGpu checker = on_gpu ? benchmark.check_gpu : nullptr;
  try {
    if (checker) checker(false);
  } catch (const Failure&) {  // left by an earlier benchmark
  }
  guarded(engine, checker, [&] {
    adaptbench::State state(engine, checker);
    benchmark.functions.items[types](state);
    if (checker) checker(false);
  });
}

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
#include <utility>

#if __has_include(<cuda_runtime_api.h>) && !defined(ADAPTBENCH_NO_CUDA)
#include <cuda_runtime_api.h>
#define ADAPTBENCH_HAS_CUDA_
#endif
struct CUstream_st;  // a cudaStream_t points to one
struct __half;
struct __nv_bfloat16;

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

// `count` items in the host's memory or the GPU's, wherever a container could stand.
template <class Pointer>
auto array(Pointer first, size_t count) {
  struct Span {
    Pointer first;
    size_t count;
    Pointer data() const { return first; }
    size_t size() const { return count; }
  };
  return Span{first, count};
}

namespace detail {

// A C string, or a std::string.
struct Text {
  const char* characters;
  Text(const char* text) : characters(text) {}
  template <class String, class = decltype(&String::c_str)>
  Text(const String& text) : characters(text.c_str()) {}
};

// For plain data. What `add` allocates lasts as long as the process.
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
struct Array {
  const void* address;
  size_t count, item_bytes;
  char kind;  // bool, int, unsigned or float, by its first letter; B for bfloat
  bool is_on_gpu = false;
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
// Pinned memory counts, since the GPU may still be at work on it when a call has returned.
inline bool is_on_gpu(const void* address) {
  cudaPointerAttributes found{};
  if (address) consume(cudaPointerGetAttributes(&found, address));
  return found.type != cudaMemoryTypeUnregistered;
}
}
#else
inline namespace without_cuda {
inline void check_gpu(bool) {}
inline bool is_on_gpu(const void*) { return false; }
}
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

template <class Type>
constexpr char kind_of = std::is_same_v<Type, __nv_bfloat16> ? 'B'
    : std::is_same_v<Type, __half> || std::is_same_v<Type, float> || std::is_same_v<Type, double> ? 'f'
    : std::is_same_v<Type, bool> ? 'b'
    : !std::is_integral_v<Type> || sizeof(Type) > sizeof(long long) ? '\0'
    : std::is_signed_v<Type> ? 'i' : 'u';
template <class Type, class = void>
constexpr bool is_container = false;
template <class Type>
constexpr bool is_container<Type, std::void_t<decltype(std::declval<const Type&>().data())>> = true;
template <class Type, class = void>
constexpr bool is_tuple = false;
template <class Type>
constexpr bool is_tuple<Type, std::void_t<decltype(std::tuple_size<Type>::value)>> = !is_container<Type>;

template <class Item>
Array array_at(const Item* first, size_t count) {
  static_assert(kind_of<Item> != 0, "an array holds integers, bool, float, double, __half or __nv_bfloat16");
  return {first, count, sizeof(Item), kind_of<Item>};
}
template <class Pointer, class = decltype(std::declval<Pointer>().get())>  // Thrust's
Array array_at(Pointer first, size_t count) { return array_at(first.get(), count); }

template <class Held>
Array array_of(const void* owner) {
  static_assert(!std::is_pointer_v<Held>, "a pointer needs its count: adaptbench::array(pointer, count)");
  const Held& held = *static_cast<const Held*>(owner);
  if constexpr (is_container<Held>) return array_at(held.data(), held.size());
  else if constexpr (std::is_array_v<Held>) return array_at(held + 0, std::extent_v<Held>);
  else return array_at(&held, 1);
}

// An input or an output. Python keeps its address, so we watch that its owner does too.
struct Named {
  Array array;
  const void* owner;  // none for a view that was made on the spot
  Array (*look)(const void* owner);

  template <class Given, class Held = std::remove_cv_t<std::remove_reference_t<Given>>>
  static Named of(Given&& held) {
    constexpr bool lasts = std::is_lvalue_reference_v<Given>;
    static_assert(lasts || (is_container<Held> && std::is_trivially_destructible_v<Held>),
                  "an input or an output is a variable, or adaptbench::array(pointer, count)");
    return {array_of<Held>(&held), lasts ? &held : nullptr, array_of<Held>};
  }
  bool has_moved() const {
    const Array now = owner ? look(owner) : array;
    return now.address != array.address || now.count != array.count;
  }
};

// The reference, and its latest answer, which Python reads after the call has returned.
template <class Function>
struct Answering {
  using Returned = std::invoke_result_t<Function&>;
  static_assert(!std::is_void_v<Returned>, "the reference must return the right answer");
  struct Answer { Returned value; };
  Function function;
  Answer* latest = nullptr;
  ~Answering() { delete latest; }

  const Returned& operator()() {
    delete std::exchange(latest, nullptr);
    latest = new Answer{function()};
    return latest->value;
  }
};

// The first three are places in what the request "run" passes.
enum Role { timed, resetting, checking, answering, reading, writing, relative, absolute };
template <Role Which, class Given>
struct Hook { Given given; State* state = nullptr; };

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

// For State::run: what the call reads. Each is a container, a number's variable or an adaptbench::array.
// Those that the call changes are restored before every call.
template <class... Arrays>
detail::Hook<detail::reading, detail::Named[sizeof...(Arrays)]> inputs(Arrays&&... arrays) {
  return {{detail::Named::of(std::forward<Arrays>(arrays))...}};
}

// For State::run: what the call writes. Without it, the output is the number that the call returns.
template <class... Arrays>
detail::Hook<detail::writing, detail::Named[sizeof...(Arrays)]> outputs(Arrays&&... arrays) {
  return {{detail::Named::of(std::forward<Arrays>(arrays))...}};
}

// For State::run. It works out from the inputs what the output must be, and returns that; a tuple for several.
template <class Function>
detail::Hook<detail::answering, detail::Answering<Function>> reference(Function function) { return {{function}}; }

// For State::run. An item may be off by atol + rtol * abs(expected).
inline detail::Hook<detail::relative, double> rtol(double tolerance) { return {tolerance}; }
inline detail::Hook<detail::absolute, double> atol(double tolerance) { return {tolerance}; }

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

  // Measures `function`. The hooks are adaptbench::reset(...), check, inputs, outputs, reference, rtol and
  // atol, in any order. If the function, the reset or the check returns a cudaError_t, it must be cudaSuccess.
  template <class Function, detail::Role... Roles, class... Hooks>
  void run(Function function, detail::Hook<Roles, Hooks>... hooks) {
    static_assert(std::is_invocable_v<Function&>, "state.run takes a callable with no parameters");
    static_assert((0 + ... + (1 << Roles)) == (0 | ... | (1 << Roles)), "state.run takes each hook once at most");
    constexpr bool has_reference = ((Roles == detail::answering) || ...);
    static_assert(has_reference || ((Roles < detail::relative) && ...), "rtol and atol need a reference");
    if constexpr (has_reference && ((Roles != detail::writing) && ...)) {
      using Returned = std::decay_t<decltype(function())>;
      static_assert(detail::kind_of<std::conditional_t<std::is_void_v<Returned>, void*, Returned>> != 0,
                    "a reference needs adaptbench::outputs(...), unless the call returns a number");
      Returned returned{};
      run([&] { returned = function(); }, outputs(returned), hooks...);
    } else {
      if (check_gpu_) check_gpu_(false);  // for the set-up's errors
      stream();
      is_on_gpu_ = detail::is_on_gpu;  // this file's, as the library may have others without CUDA
      detail::Hook<detail::timed, Function&> timed{function, this};
      detail::Callable callables[3] = {{repeat<detail::timed, Function&>, &timed}};
      (attach(hooks, callables), ...);
      ask("run", "", reinterpret_cast<size_t>(callables));
    }
  }

 private:
  template <detail::Role Which, class Given>
  void attach(detail::Hook<Which, Given>& hook, [[maybe_unused]] detail::Callable* callables) {
    hook.state = this;
    if constexpr (Which == detail::relative || Which == detail::absolute) {
      ask("tolerance", Which == detail::relative ? "rtol" : "atol", hook.given);
    } else if constexpr (Which == detail::reading || Which == detail::writing) {
      named_[Which == detail::writing] = {hook.given, std::extent_v<Given>};
      for (const detail::Named& named : hook.given) show(Which == detail::reading ? "input" : "output", named.array);
    } else if constexpr (Which == detail::answering) {
      const detail::Callable callable{repeat<Which, Given>, &hook};
      ask("reference", "", reinterpret_cast<size_t>(&callable));
    } else {
      callables[Which] = {repeat<Which, Given>, &hook};
    }
  }

  void show(const char* role, detail::Array array) const {
    array.is_on_gpu = check_gpu_ && is_on_gpu_(array.address);
    ask("array", role, reinterpret_cast<size_t>(&array));
  }
  template <class Answer>
  void show_answer(const Answer& answer) const {
    if constexpr (detail::is_tuple<Answer>) show_each(answer, std::make_index_sequence<std::tuple_size_v<Answer>>{});
    else show("answer", detail::array_of<Answer>(&answer));
  }
  template <class Tuple, size_t... Places>
  void show_each(const Tuple& answers, std::index_sequence<Places...>) const {
    using std::get;
    (show_answer(get<Places>(answers)), ...);
  }

  bool has_moved() {
    for (const auto& arrays : named_)
      for (const detail::Named& named : arrays) has_moved_ = has_moved_ || named.has_moved();
    return has_moved_;
  }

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
  static double repeat(void* target, [[maybe_unused]] long long count) noexcept {
    auto& hook = *static_cast<detail::Hook<Which, Function>*>(target);
    State* const state = hook.state;
    double secs = detail::has_failed;
    state->is_timing_ = Which == detail::timed;
    detail::guarded(state->engine_, state->check_gpu_, [&] {
      if constexpr (Which == detail::answering) {
        const auto& answer = hook.given();
        if (state->check_gpu_) state->check_gpu_(false), state->check_gpu_(true);
        state->show_answer(answer);
        secs = 0;
      } else {
        secs = loop<Which>(hook.given, count, state->check_gpu_);
      }
    });
    state->is_timing_ = false;
    if (!state->has_moved()) return secs;
    // Also after a failure, or Python would put the old values back into freed memory.
    detail::guarded(state->engine_, nullptr, [&] { state->ask("moved"); });
    return detail::has_failed;
  }

  detail::Engine engine_;
  detail::CheckGpu check_gpu_;  // none for host code, which must not start CUDA
  bool (*is_on_gpu_)(const void*) = nullptr;
  detail::List<detail::Named> named_[2];  // the inputs and the outputs, within `run`
  size_t size_ = 0;
  unsigned long long seed_ = 0;
  CUstream_st* stream_ = nullptr;
  bool knows_stream_ = false, is_timing_ = false, has_moved_ = false;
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
  // Values that go together, as .cases({"m", "n"}, {{1, 4096}, {512, 1024}}).
  Benchmark& cases(std::initializer_list<Text> keys, std::initializer_list<std::initializer_list<Value>> rows) {
    declare("cases", "", {});
    for (const Text& key : keys) declare("key", key, {});
    for (const auto& row : rows) {
      declare("case", "", {});
      for (const Value& value : row) declare("in case", "", value);
    }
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

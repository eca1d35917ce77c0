// Host benchmarks that use all of the header. Each writes what happened to it into the file `log`.
#include <adaptbench.hpp>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

using adaptbench::State;

void note(const std::string& line) {
  FILE* file = fopen("log", "a");
  fprintf(file, "%s\n", line.c_str());
  fclose(file);
}

struct Guard {
  std::string name;
  ~Guard() { note("destroyed " + name); }
};

template <class T>
void sum(State& state) {
  const int n = state.get<int>("n");
  const std::vector<T> items(n, T(1));
  T total = 0;
  state.set_items(n);
  state.add_reads<T>(n);
  state.add_writes(3);
  state.add_flops(n, "fp64");
  state.record("bytes", sizeof(T));
  state.record("share", 0.1f);
  state.record("path", std::string("plain"));
  state.run([&] { total = 0; for (T item : items) total += item; },
            adaptbench::check([&] { return total == T(n); }));
}
#define NUMBERS int16_t, double
ADAPTBENCH_TYPES(sum, "T", NUMBERS).axis("n", {64, 1 << 10}).baseline("T", "double").tag("sums").device("cpu");

template <class Key, class Item>
void pairs(State& state) {
  state.skip(state.get<std::string>("Key") + " " + std::to_string(sizeof(Key)) + " " + std::to_string(sizeof(Item)));
}
ADAPTBENCH_PRODUCT(pairs, ADAPTBENCH_AXIS("Key", char, std::pair<int, int>), ADAPTBENCH_AXIS("Item", short, long))
    .device("cpu");

void values(State& state) {
  char text[200];
  snprintf(text, sizeof text, "%s %d %g %lld %llu %g %zu %llu", state.get<std::string>("word").c_str(),
           state.get<bool>("flag"), state.get<double>("share"), state.get<long long>("n"),
           state.get<unsigned long long>("mask"), state.get<float>("alpha"), state.size(), state.seed());
  state.skip(text);
}
ADAPTBENCH(values).name("every value").axis("word", std::vector<std::string>{"µ"}).axis("flag", {true}).axis("share", {0.1f})
    .axis("n", adaptbench::powers_of_two(33, 33)).axis("mask", {~0ull}).option("alpha", 2.0).device("cpu");

void calls(State& state) {
  long long made = 0, resets = 0;
  state.run([&] { ++made; }, adaptbench::reset([&] { ++resets; }));
  note("calls " + std::to_string(made) + " " + std::to_string(resets));
}
ADAPTBENCH(calls).setting("launches", 7).setting("warmup_launches", 2).device("cpu");

void tiny(State& state) {
  unsigned number = 1;
  state.run([&] { return number *= 3; });
}
ADAPTBENCH(tiny).device("cpu");

void fails(State& state) {
  const std::string how = state.get<std::string>("how");
  Guard guard{how};
  if (how == "set-up") throw std::invalid_argument("no input");
  if (how == "number") throw 7;
  if (how == "name") state.get<int>("hoe");
  if (how == "range") state.get<int8_t>("big");
  if (how == "text") state.get<int>("how");
  if (how == "count") state.add_reads<int>(-1);
  if (how == "no run") return;
  if (how == "skip") try { state.skip("not today"); } catch (const std::exception&) { note("caught"); }
  if (how == "swallowed") try { state.run([] { throw std::runtime_error("hidden"); }); } catch (...) { return; }
  if (how == "interrupt") { raise(SIGINT); state.set_items(1); }
  int made = 0;
  state.run(
      [&] {
        if (how == "late" && ++made == 5) throw std::runtime_error("fifth call");
        if (how == "get") state.get<int>("big");
        return how == "status" ? cudaErrorMemoryAllocation : cudaSuccess;
      },
      adaptbench::reset([&] { if (how == "reset") throw "plain text"; }),
      adaptbench::check([&] { return how != "check"; }));
  if (how == "twice") state.run([] {});
  if (how == "after") throw std::logic_error("too late");
}
ADAPTBENCH(fails).option("big", 128).setting("launches", 8).device("cpu")
    .axis("how", {"set-up", "number", "name", "range", "text", "count", "no run", "skip", "swallowed", "late",
                  "get", "status", "reset", "check", "twice", "after", "not"});

void shapes(State& state) {
  state.skip(std::to_string(state.get<int>("m")) + state.get<std::string>("layout") + state.get<std::string>("k"));
}
ADAPTBENCH(shapes).cases({"m", "layout"}, {{1, "rows"}, {512, "columns"}}).cases({"m", "layout"}, {{1, "tiles"}})
    .axis("k", {7, 8}).device("cpu");

template <class T>
std::vector<T> shuffled(int n) {
  std::vector<T> items(n);
  for (int i = 0; i < n; ++i) items[i] = T(float(i * 37 % 101));
  return items;
}

void scan(State& state) {
  using namespace adaptbench;
  const std::string how = state.get<std::string>("how");
  std::vector<float> in = shuffled<float>(100), out(100), former = in;
  auto right = [&] {
    std::vector<float> sums(in.size());
    std::partial_sum(in.begin(), in.end(), sums.begin());
    return sums;
  };
  const std::vector<float> stored = right();
  auto call = [&] {
    if (how == "idle") return;
    std::partial_sum(in.begin(), in.end(), out.begin());
    if (how == "stored") std::copy(stored.begin(), stored.end(), out.begin());
    if (how == "wrong" || how == "tolerated") out[42] += 1;
    if (how == "moves") former.swap(in), former[0] = -1;
  };
  struct Report {
    const std::vector<float>& former;
    ~Report() { if (former[0] == -1) note("untouched"); }
  } report{former};
  static const float constants[100] = {1};
  if (how == "tolerated") state.run(call, inputs(in), outputs(out), reference(right), rtol(0), atol(1.5));
  else if (how == "no inputs") state.run(call, outputs(out), reference(right));
  else if (how == "negative") state.run(call, outputs(out), reference(right), rtol(-1));
  else if (how == "constant") state.run(call, inputs(constants, in), outputs(out), reference(right));
  else if (how == "null") state.run(call, outputs(array(static_cast<int*>(nullptr), 5)));
  else if (how == "throws") state.run(call, outputs(out), reference([]() -> int { throw "no answer"; }));
  else state.run(call, reference(right), outputs(array(out.data(), out.size())), inputs(in));
}
ADAPTBENCH(scan).setting("launches", 8).device("cpu")
    .axis("how", {"right", "tolerated", "no inputs", "wrong", "idle", "stored", "moves", "negative", "constant",
                  "null", "throws"});

template <class T>
void extremes(State& state) {
  std::vector<T> in = shuffled<T>(50);
  T least{}, ends[2] = {};
  auto less = [](T first, T second) { return float(first) < float(second); };
  auto call = [&] { least = *std::min_element(in.begin(), in.end(), less), ends[0] = in[0], ends[1] = in[1]; };
  state.run(call, adaptbench::inputs(in), adaptbench::outputs(least, ends), adaptbench::reference([&] {
    return std::make_tuple(*std::min_element(in.rbegin(), in.rend(), less), std::vector<T>{in[0], in[1]});
  }));
}
ADAPTBENCH_TYPES(extremes, "T", uint8_t, __half, __nv_bfloat16).setting("launches", 8).device("cpu");

void returned(State& state) {
  const std::vector<int> in = shuffled<int>(100);
  auto weigh = [&] { return std::inner_product(in.begin(), in.end() - 1, in.begin() + 1, 0L); };
  state.run([&, off = state.get<int>("off")] { return weigh() + off; }, adaptbench::inputs(in),
            adaptbench::reference(weigh));
}
ADAPTBENCH(returned).axis("off", {0, 1}).setting("launches", 8).device("cpu");

// It sleeps where a real sort would work, so that no machine's speed decides the test.
void in_place(State& state) {
  const std::string how = state.get<std::string>("how");
  std::vector<int> keys = shuffled<int>(100), other = keys;
  int on_leftovers = 0;
  auto sort = [&] {
    if (std::is_sorted(keys.begin(), keys.end())) return void(++on_leftovers);
    std::sort(keys.begin(), keys.end());
    usleep(5000);
  };
  auto sorted = [&] {
    std::vector<int> copy = keys;
    std::sort(copy.begin(), copy.end());
    return copy;
  };
  state.add_reads<int>(100);
  if (how == "bare") state.run(sort);
  if (how == "misnamed") state.run(sort, adaptbench::inputs(other));
  if (how == "named") state.run(sort, adaptbench::inputs(keys));
  if (how == "checked") state.run(sort, adaptbench::inputs(keys), adaptbench::outputs(keys), adaptbench::reference(sorted));
  if (how == "reset") state.run(sort, adaptbench::reset([&] { keys = shuffled<int>(100); }));
  if (how == "flag") state.run([&] { if (!std::exchange(other[0], 1)) usleep(5000); }, adaptbench::inputs(other));
  if (how == "static") state.run([] { static const int loaded = usleep(5000); return loaded; });
  state.record("on_leftovers", on_leftovers);
  note("entered " + how);
}
ADAPTBENCH(in_place).axis("how", {"bare", "misnamed", "named", "checked", "flag", "reset", "static"}).device("cpu");

__global__ void nothing() {}
void on_gpu(State& state) {
  struct LikeThrust {
    static void free() { if (cudaFree(nullptr) != cudaSuccess) throw std::runtime_error("CUDA free failed"); }
    ~LikeThrust() { free(); }
  } vector;
  state.run([&] { nothing<<<1, 1, 0, state.stream()>>>(); });
}
ADAPTBENCH(on_gpu);

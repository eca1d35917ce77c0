// Host benchmarks that use all of the header. Each writes what happened to it into the file `log`.
#include <adaptbench.hpp>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>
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
  long long made = 0, resets = 0, checks = 0;
  state.run([&] { ++made; }, adaptbench::check([&] { ++checks; }), adaptbench::reset([&] { ++resets; }));
  note("calls " + std::to_string(made) + " " + std::to_string(resets) + " " + std::to_string(checks));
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

__global__ void nothing() {}
void on_gpu(State& state) {
  struct LikeThrust {
    static void free() { if (cudaFree(nullptr) != cudaSuccess) throw std::runtime_error("CUDA free failed"); }
    ~LikeThrust() { free(); }
  } vector;
  state.run([&] { nothing<<<1, 1, 0, state.stream()>>>(); });
}
ADAPTBENCH(on_gpu);

// Gives each extern "C" function of a file that cuda.build compiles two more: one that tells its types, and
// one that calls it with packed arguments and lets no exception or CUDA error by. It comes before that file,
// out of reach of its macros, and signature.cuh comes after.
#include <utility>

namespace adaptbench_signature {
template <class Type> struct ab_parameter;
}

namespace adaptbench::detail {

template <class Type> struct Packed {
  static Type at(void* slot) { return *static_cast<Type*>(slot); }
};
template <class Type> struct Packed<Type&> {
  static Type& at(void* slot) { return **static_cast<Type**>(slot); }
};

template <class Returned, class... Types>
const int* signature(Returned (*)(Types...)) {
  using Given = std::conditional_t<std::is_same_v<Returned, cudaError_t>, void, Returned>;
  static const int codes[] = {adaptbench_signature::ab_parameter<Given>::ab_code,
                              adaptbench_signature::ab_parameter<Types>::ab_code..., -1};
  return codes;
}

template <class Returned, class... Types, size_t... Places>
void unpack(Returned (*function)(Types...), void** slots, void* result, std::index_sequence<Places...>) {
  if constexpr (std::is_void_v<Returned>) {
    function(Packed<Types>::at(slots[Places])...);
  } else {
    const auto returned = function(Packed<Types>::at(slots[Places])...);
    if constexpr (std::is_same_v<Returned, cudaError_t>) consume(returned);
    else memcpy(result, &returned, sizeof returned);
  }
}

template <class Returned, class... Types>
double repeat(Returned (*function)(Types...), Engine engine, void** slots, void* result, bool on_gpu,
              long long count) noexcept {
  double secs = has_failed;
  guarded(engine, on_gpu ? check_gpu : nullptr, [&] {
    const double started = now_secs();
    for (long long call = 0; call < count; ++call) {
      unpack(function, slots, result, std::index_sequence_for<Types...>{});
      asm volatile("" : : : "memory");
      if (on_gpu) check_gpu(false);
    }
    secs = now_secs() - started;
  });
  if (secs == has_failed && on_gpu) cudaGetLastError();  // or the next call would be blamed too
  return secs;
}

}  // namespace adaptbench::detail

#define ADAPTBENCH_FUNCTION_(name, function)                                                              \
  ADAPTBENCH_EXPORT_ const int* adaptbench_signature_##name() {                                           \
    return ::adaptbench::detail::signature(function);                                                     \
  }                                                                                                       \
  ADAPTBENCH_EXPORT_ double adaptbench_repeat_##name(::adaptbench::detail::Engine engine, void** slots,   \
                                                     void* result, bool on_gpu, long long count) {        \
    return ::adaptbench::detail::repeat(function, engine, slots, result, on_gpu, count);                  \
  }

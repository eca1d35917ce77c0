// One number for each type of a function's parameters, which compile/parameters.py reads. It follows the
// user's source, so that it knows whether the half-precision types exist. Its names have a prefix,
// since the user's macros reach it too, and `#define real float` is common.
struct CUstream_st;
namespace adaptbench_signature {
enum { ab_structure, ab_integer, ab_unsigned, ab_real, ab_half, ab_bfloat16, ab_pointer, ab_stream };

template <class ab_T> struct ab_scalar {
  static const int ab_code = __is_enum(ab_T) ? ab_integer : ab_structure;
};
#define ADAPTBENCH_KIND_(ab_T, ab_kind) \
  template <> struct ab_scalar<ab_T> { static const int ab_code = ab_kind; };
ADAPTBENCH_KIND_(bool, ab_integer)
ADAPTBENCH_KIND_(char, ab_integer)
ADAPTBENCH_KIND_(wchar_t, ab_integer)
ADAPTBENCH_KIND_(char16_t, ab_unsigned)
ADAPTBENCH_KIND_(char32_t, ab_unsigned)
ADAPTBENCH_KIND_(signed char, ab_integer)
ADAPTBENCH_KIND_(short, ab_integer)
ADAPTBENCH_KIND_(int, ab_integer)
ADAPTBENCH_KIND_(long, ab_integer)
ADAPTBENCH_KIND_(long long, ab_integer)
ADAPTBENCH_KIND_(unsigned char, ab_unsigned)
ADAPTBENCH_KIND_(unsigned short, ab_unsigned)
ADAPTBENCH_KIND_(unsigned, ab_unsigned)
ADAPTBENCH_KIND_(unsigned long, ab_unsigned)
ADAPTBENCH_KIND_(unsigned long long, ab_unsigned)
ADAPTBENCH_KIND_(float, ab_real)
ADAPTBENCH_KIND_(double, ab_real)
#ifdef __CUDA_FP16_TYPES_EXIST__
ADAPTBENCH_KIND_(__half, ab_half)
#endif
#ifdef __CUDA_BF16_TYPES_EXIST__
ADAPTBENCH_KIND_(__nv_bfloat16, ab_bfloat16)
#endif
template <class ab_T> struct ab_scalar<const ab_T> : ab_scalar<ab_T> {};
template <class ab_T> struct ab_scalar<volatile ab_T> : ab_scalar<ab_T> {};
template <class ab_T> struct ab_scalar<const volatile ab_T> : ab_scalar<ab_T> {};

// Ten times the size, plus the kind. What is pointed to may have no size, and then it is not known.
template <class ab_T, int ab_Known = ab_scalar<ab_T>::ab_code> struct ab_element {
  static const int ab_code = 10 * int(sizeof(ab_T)) + ab_Known;
};
template <class ab_T> struct ab_element<ab_T, ab_structure> { static const int ab_code = 0; };

// For a pointer, ten times the code of its elements, plus the kind.
template <class ab_T> struct ab_parameter {
  static const int ab_kind =
      ab_scalar<ab_T>::ab_code ? ab_scalar<ab_T>::ab_code : __is_class(ab_T) || __is_union(ab_T) ? 0 : 1;
  static const int ab_code = 10 * int(sizeof(ab_T)) + ab_kind;
};
template <class ab_T> struct ab_parameter<ab_T*> {
  static const int ab_code = 10 * ab_element<ab_T>::ab_code + ab_pointer;
};
template <class ab_T> struct ab_parameter<ab_T&> : ab_parameter<ab_T*> {};
template <> struct ab_parameter<CUstream_st*> {
  static const int ab_code = 10 * int(sizeof(void*)) + ab_stream;
};
template <> struct ab_parameter<void> { static const int ab_code = 0; };

#ifdef __CUDACC_RTC__
// A name expression over these comes back mangled, with the numbers in it.
template <int... ab_Codes> struct ab_codes {};
template <class... ab_Types>
__device__ ab_codes<ab_parameter<ab_Types>::ab_code...> ab_of(void (*)(ab_Types...));
template <class ab_T> __device__ int ab_tag = 0;
#endif
}  // namespace adaptbench_signature

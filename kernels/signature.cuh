// One number for each type of a function's parameters, which compile/parameters.py reads. It follows the
// user's source, so that it knows whether the half-precision types exist.
struct CUstream_st;
namespace adaptbench_signature {
enum Kind { structure, integer, unsigned_integer, real, half, bfloat16, pointer, stream };

template <class Type> struct scalar { static const int code = __is_enum(Type) ? integer : structure; };
#define ADAPTBENCH_KIND_(Type, kind) template <> struct scalar<Type> { static const int code = kind; };
ADAPTBENCH_KIND_(bool, integer)
ADAPTBENCH_KIND_(char, integer)
ADAPTBENCH_KIND_(wchar_t, integer)
ADAPTBENCH_KIND_(char16_t, unsigned_integer)
ADAPTBENCH_KIND_(char32_t, unsigned_integer)
ADAPTBENCH_KIND_(signed char, integer)
ADAPTBENCH_KIND_(short, integer)
ADAPTBENCH_KIND_(int, integer)
ADAPTBENCH_KIND_(long, integer)
ADAPTBENCH_KIND_(long long, integer)
ADAPTBENCH_KIND_(unsigned char, unsigned_integer)
ADAPTBENCH_KIND_(unsigned short, unsigned_integer)
ADAPTBENCH_KIND_(unsigned, unsigned_integer)
ADAPTBENCH_KIND_(unsigned long, unsigned_integer)
ADAPTBENCH_KIND_(unsigned long long, unsigned_integer)
ADAPTBENCH_KIND_(float, real)
ADAPTBENCH_KIND_(double, real)
#ifdef __CUDA_FP16_TYPES_EXIST__
ADAPTBENCH_KIND_(__half, half)
#endif
#ifdef __CUDA_BF16_TYPES_EXIST__
ADAPTBENCH_KIND_(__nv_bfloat16, bfloat16)
#endif
template <class Type> struct scalar<const Type> : scalar<Type> {};
template <class Type> struct scalar<volatile Type> : scalar<Type> {};
template <class Type> struct scalar<const volatile Type> : scalar<Type> {};

// Ten times the size, plus the kind. What is pointed to may have no size, and then it is not known.
template <class Type, int Known = scalar<Type>::code> struct element {
  static const int code = 10 * int(sizeof(Type)) + Known;
};
template <class Type> struct element<Type, structure> { static const int code = 0; };

// For a pointer, ten times the code of its elements, plus the kind.
template <class Type> struct parameter {
  static const int kind = scalar<Type>::code ? scalar<Type>::code : __is_class(Type) || __is_union(Type) ? 0 : 1;
  static const int code = 10 * int(sizeof(Type)) + kind;
};
template <class Type> struct parameter<Type*> { static const int code = 10 * element<Type>::code + pointer; };
template <class Type> struct parameter<Type&> : parameter<Type*> {};
template <> struct parameter<CUstream_st*> { static const int code = 10 * int(sizeof(void*)) + stream; };
template <> struct parameter<void> { static const int code = 0; };

#ifdef __CUDACC_RTC__
// A name expression over these comes back mangled, with the numbers in it.
template <int... Codes> struct codes {};
template <class... Types> __device__ codes<parameter<Types>::code...> of(void (*)(Types...));
template <class Type> __device__ int tag = 0;
#endif
}  // namespace adaptbench_signature

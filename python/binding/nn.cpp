// The layers. python/fusible/nn.py gives them their signatures.
#include "define.h"
#include "module.h"

namespace fusible::python {

void bind_nn(nb::module_& module) {
  using Optional = const std::optional<Array>&;
  using List = const Dims&;
  nb::module_ inner = module.def_submodule("nn");
  define(inner, "conv",
         [](const Array& input, const Array& weight, Optional bias, List stride, List before, List after,
            List dilation, std::int64_t groups) {
           return nn::conv(input, weight, bias, {stride, before, after, dilation}, groups);
         });
  define(inner, "conv_transpose",
         [](const Array& input, const Array& weight, Optional bias, List stride, List before, List after,
            List dilation, List output_padding, std::int64_t groups) {
           return nn::conv_transpose(input, weight, bias, {stride, before, after, dilation}, output_padding,
                                     groups);
         });
  define(inner, "max_pool",
         [](const Array& input, List kernel, List stride, List before, List after, List dilation, bool ceil_mode) {
           return nn::max_pool(input, kernel, {stride, before, after, dilation}, ceil_mode);
         });
  define(inner, "avg_pool",
         [](const Array& input, List kernel, List stride, List before, List after, List dilation, bool ceil_mode,
            bool count_include_pad, std::optional<std::int64_t> divisor) {
           return nn::avg_pool(input, kernel, {stride, before, after, dilation}, ceil_mode, count_include_pad,
                               divisor);
         });
  define(inner, "layer_norm", fused(nn::layer_norm));
  define(inner, "gelu", fused(nn::gelu));
  define(inner, "attention",
         [](const Array& query, const Array& key, const Array& value, Optional mask, bool is_causal,
            std::optional<double> scale,
            bool enable_gqa) { return nn::attention(query, key, value, {mask, is_causal, scale, enable_gqa}); });
  define(inner, "cross_entropy",
         [](const Array& input, const Array& target, Optional weight, std::int64_t ignore_index,
            nn::Reduce reduction, double smoothing) {
           return nn::cross_entropy(input, target, {weight, ignore_index, reduction, smoothing});
         });
}

}  // namespace fusible::python

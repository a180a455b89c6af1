#include <convtune/convtune.hpp>
#include <iostream>
#include <vector>

int main() {
  namespace ct = convtune::api;
  try {
    const ct::Plan plan = ct::Cache::empty(CONVTUNE_DEVICE_CPU).plan("n1c1h1w4_k1r1s2_fp32");
    const std::array<float, 4> x{1, 2, 3, 4};
    const std::array<float, 2> w{1, 10};
    std::array<float, 3> y{};
    std::vector<char> workspace(static_cast<std::size_t>(plan.info().workspace_bytes));
    ct::Operands operands;
    operands.x = x.data();
    operands.w = w.data();
    operands.output = y.data();
    operands.workspace = workspace.data();
    operands.workspace_bytes = plan.info().workspace_bytes;
    plan.run(operands);
    std::cout << y[0] << ' ' << y[1] << ' ' << y[2] << ": " << plan.info().notes << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

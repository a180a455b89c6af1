#include "formats/importers/cudnn_log.hpp"

#include <algorithm>
#include "formats/importers/importers.hpp"

namespace convtune {
namespace {

// These bound the memory. The lines that matter have about 100 characters, and a convolution has about 70 of them.
constexpr std::size_t kMaxLogLineBytes = 1024;
constexpr std::size_t kMaxLoggedFields = 20'000;

constexpr std::string_view kBeforeFunction = ") function cudnn";

/// Before a call's first line, and before its others: cuDNN's own, and those of Julia's logger.
constexpr std::pair<std::string_view, std::string_view> kLogMarks[] = {{"I! ", "i! "}, {"Debug: ", "│ "}};

/// From the end of `opening` to `closing` or the text's end; empty without `opening`.
std::string_view logged_between(std::string_view text, std::string_view opening, std::string_view closing) {
  const auto start = text.find(opening);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + opening.size());
  return text.substr(0, text.find(closing));
}

LoggedField read_logged_field(std::string_view text, std::size_t line) {
  const std::size_t indent = std::min(text.find_first_not_of(" \t"), text.size());
  text.remove_prefix(indent);
  const std::string_view value = logged_between(text, "val=", ";");
  return {.line = line,
          .indent = indent,
          .name = std::string(text.substr(0, text.find(':'))),
          .type = std::string(logged_between(text, "type=", ";")),
          .value = std::string(value.substr(0, value.find(" (")))};
}

bool looks_like_cudnn_log(std::string_view text) {
  const auto function = text.find(kBeforeFunction);
  return function != std::string_view::npos && text.rfind("DNN (v", function) != std::string_view::npos;
}

std::vector<StatedLayer> parse_cudnn_log(const NextBlock& next_block, std::string_view source,
                                         std::vector<std::string>& notes) {
  CudnnLogReader log(source);
  for (std::string block = next_block(); !block.empty(); block = next_block()) log.feed(block);
  return log.finish(notes);
}

}  // namespace

const Importer kCudnnLog{.kind = "cuDNN's API log", .recognises = looks_like_cudnn_log, .stream = parse_cudnn_log};

void CudnnLogReader::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto end = bytes.find('\n');
    unfinished_line_ += bytes.substr(0, std::min(end, kMaxLogLineBytes - unfinished_line_.size()));
    if (end == std::string_view::npos) return;
    read_line(unfinished_line_);
    unfinished_line_.clear();
    bytes.remove_prefix(end + 1);
  }
}

/// The marks may follow a launcher's prefix. Lines with none are warnings or the program's own.
void CudnnLogReader::read_line(std::string_view line) {
  ++line_;
  if (line.find(kBeforeFunction) != std::string_view::npos) {
    begin_call(line);
    return;
  }
  const auto mark = function_.empty() ? std::string_view::npos : line.find(field_mark_);
  if (mark == std::string_view::npos) return;
  LoggedField field = read_logged_field(line.substr(mark + field_mark_.size()), line_);
  if (field.name == "Time") {
    end_call();
  } else if (fields_.size() < kMaxLoggedFields) {
    fields_.push_back(std::move(field));
  } else {
    drop_call();
  }
}

void CudnnLogReader::begin_call(std::string_view line) {
  const auto has = [&](std::string_view mark) { return line.find(mark) != std::string_view::npos; };
  const auto function = logged_between(line, ") function ", "(");
  const auto* marks = std::ranges::find_if(kLogMarks, [&](const auto& known) { return has(known.first); });
  if (marks == std::end(kLogMarks)) {
    if (may_convolve(function) && !has("W! ") && !has("E! "))
      layers_.read_at(line_, [] { throw Indescribable("a call whose lines lack cuDNN's marks I! and i!"); });
    return;
  }
  drop_call();
  if (may_convolve(function)) function_ = function;
  field_mark_ = marks->second;
  call_line_ = line_;
}

void CudnnLogReader::end_call() {
  try {
    add_logged_call(function_, call_line_, fields_, layers_);
  } catch (const InputError& error) {
    if (on_damage_ == OnDamage::fail) throw;
    layers_.remark(std::string("skipped a call: ") + error.what());
  }
  function_.clear();
  fields_.clear();
}

void CudnnLogReader::drop_call() {
  if (!function_.empty()) layers_.read_at(call_line_, [] { throw Indescribable("a call whose entry is cut short"); });
  function_.clear();
  fields_.clear();
}

std::vector<StatedLayer> CudnnLogReader::finish(std::vector<std::string>& notes) {
  feed("\n");
  drop_call();
  return layers_.finish(notes,
                        "the framework may have bypassed cuDNN, by running on the CPU or with kernels of its own");
}

}  // namespace convtune

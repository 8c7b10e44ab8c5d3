// Which launches the options of `record` choose for counters.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "common/base/failure.h"
#include "common/base/text.h"
#include "cupti_agent/counters/selection/launch_selector.h"

namespace klt::agent {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Choice = LaunchSelector::Choice;
using Places = std::vector<uint64_t>;

struct Call {
  std::string symbol;
  uint32_t grid = 1;
  uint32_t code = 0;  // Tells functions of one name apart.
  uint32_t device = 0;
  uint32_t stream = 7;

  auto kernel() const { return std::tie(symbol, grid, code, device); }
};

// Gives calls the handles that a driver would. A device has one context, numbered from 1.
class Program {
 public:
  explicit Program(const CounterOptions& options)
      : selector(options, [this](const Launch&) { return place_; }) {}

  Launch LaunchOf(const Call& call) {
    place_.device = call.device;
    place_.context = call.device + 1;
    place_.id = call.stream;
    return {.context = reinterpret_cast<CUcontext>(&contexts_[call.device]),
            .function = reinterpret_cast<CUfunction>(&functions_[{call.symbol, call.code}]),
            .symbol = call.symbol,
            .grid = {call.grid, 1, 1}};
  }

  LaunchSelector::Decision Consider(const Call& call) { return selector.Consider(LaunchOf(call)); }

  Places Chosen(const std::vector<Call>& calls) {
    Places places;
    for (const Call& call : calls) {
      const LaunchSelector::Decision decision = Consider(call);
      if (decision.choice == Choice::kReplay) places.push_back(decision.launch);
    }
    return places;
  }

  LaunchSelector selector;

 private:
  StreamKey place_;
  std::map<uint32_t, char> contexts_;
  std::map<std::pair<std::string, uint32_t>, char> functions_;
};

PickedLaunch Pick(const std::string& symbol, uint32_t grid, uint64_t earlier_launches) {
  return {{.symbol_hash = LaunchKey::Hash(symbol), .grid = {grid, 1, 1}}, earlier_launches};
}

// The manual's table of options, one after the other over the whole run.
Places NaiveChosen(const CounterOptions& options, const std::vector<Call>& calls) {
  Places left;
  for (uint64_t i = options.skip_before_match; i < calls.size(); ++i) left.push_back(i);
  const auto keep = [&](const auto& passes) {
    const Places before = left;
    std::erase_if(left, [&](uint64_t i) {
      const auto earlier_alike = std::ranges::count_if(before, [&](uint64_t other) {
        return other < i && calls[other].symbol == calls[i].symbol &&
               calls[other].grid == calls[i].grid;
      });
      return !passes(calls[i], static_cast<uint64_t>(earlier_alike));
    });
  };
  const KernelId id = options.kernel_id.value_or(KernelId{});
  keep([&](const Call& call, uint64_t) {
    return (options.kernel_filter.empty() || call.symbol == options.kernel_filter) &&
           (options.devices.empty() || options.devices.contains(call.device)) &&
           (id.name.empty() || call.symbol == id.name) &&
           (!id.stream || id.stream == call.stream) &&
           (!id.context || id.context == call.device + 1);
  });
  if (!id.invocation.empty()) {
    keep([&](const Call&, uint64_t earlier) { return earlier + 1 == 2 || earlier + 1 == 5; });
  }
  if (!options.picks.empty()) {
    keep([&](const Call& call, uint64_t earlier) {
      return std::ranges::any_of(options.picks, [&](const PickedLaunch& pick) {
        return pick.key == Pick(call.symbol, call.grid, 0).key && earlier >= pick.earlier_launches;
      });
    });
  }
  left.erase(left.begin(), left.begin() + std::min<uint64_t>(options.launch_skip, left.size()));
  Places chosen;
  for (const uint64_t i : left) {
    const bool is_first = std::ranges::none_of(
        chosen, [&](uint64_t other) { return calls[other].kernel() == calls[i].kernel(); });
    if (calls[i].symbol != "ncclAllReduce" && chosen.size() < options.launch_count.value_or(99) &&
        (is_first || options.every_launch || !id.invocation.empty())) {
      chosen.push_back(i);
    }
  }
  return chosen;
}

class LaunchSelection : public testing::Test {
 protected:
  uint32_t Below(size_t limit) { return random_() % limit; }
  std::string OneOf(const std::vector<std::string>& words) { return words[Below(words.size())]; }

  CounterOptions RandomOptions() {
    CounterOptions options{.kernel_filter = OneOf({"", "", "a"}), .every_launch = Below(3) == 0};
    if (Below(3) == 0) options.launch_skip = Below(8);
    if (Below(3) == 0) options.skip_before_match = Below(8);
    if (Below(3) == 0) options.launch_count = 1 + Below(5);
    if (Below(3) == 0) options.devices = {Below(2)};
    if (Below(3) == 0) {
      options.kernel_id = KernelId::Parse(OneOf({":", ":", "2:"}) + OneOf({":", ":", "8:"}) +
                                          OneOf({":", "a:", "b:"}) + OneOf({"", "2|5"}));
    } else if (Below(3) == 0) {
      options.picks = {Pick("a", 1, Below(4)), Pick("b", 2, Below(4))};
    }
    return options;
  }

 private:
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): the same cases each time.
};

TEST_F(LaunchSelection, AgreesWithTheNaiveWayOnRandomOptionsAndPrograms) {
  int runs_with_a_choice = 0;
  for (int run = 0; run < 2000; ++run) {
    const CounterOptions options = RandomOptions();
    std::vector<Call> calls(Below(60));
    for (Call& call : calls) {
      call = {OneOf({"a", "a", "b", "ncclAllReduce"}), 1 + Below(2), Below(2), Below(2),
              7 + Below(2)};
    }
    Program program(options);
    const Places chosen = program.Chosen(calls);
    ASSERT_EQ(chosen, NaiveChosen(options, calls)) << run;
    ASSERT_EQ(program.selector.IsExhausted(), chosen.size() == options.launch_count) << run;
    runs_with_a_choice += chosen.empty() ? 0 : 1;
  }
  EXPECT_GT(runs_with_a_choice, 1000);
}

TEST_F(LaunchSelection, NumbersTheFunctionsOfOneNameInEachContext) {
  Program program({});
  std::vector<uint32_t> variants;
  for (const Call& call :
       {Call{"a", 1, 5}, {"a", 1, 3}, {"b", 1, 3}, {"a", 2, 5}, {"a", 1, 3, 1}}) {
    variants.push_back(program.Consider(call).code_variant);
  }
  EXPECT_THAT(variants, ElementsAre(0, 1, 0, 0, 0));
}

TEST_F(LaunchSelection, TakesAReusedHandleForAnotherKernel) {
  Program program({});
  const Call call{"a"};
  Launch launch = program.LaunchOf(call);
  program.selector.Consider(launch);
  launch.symbol = "b";
  const LaunchSelector::Decision decision = program.selector.Consider(launch);
  EXPECT_EQ(decision.choice, Choice::kReplay);
  EXPECT_EQ(decision.symbol, "b");
}

TEST_F(LaunchSelection, LetsALaterLaunchStandInForOneThatWasWithdrawn) {
  Program program({.launch_count = 1});
  const Call call{"a"};
  EXPECT_THAT(program.Chosen({call}), ElementsAre(0));
  program.selector.Withdraw(program.LaunchOf(call));
  EXPECT_FALSE(program.selector.IsExhausted());
  EXPECT_THAT(program.Chosen({call, {"b"}}), ElementsAre(1));
}

TEST_F(LaunchSelection, NamesWhatTheBudgetAndAShortRunLeftOut) {
  Program program({.budget_ns = 100, .picks = {Pick("a", 1, 0), Pick("b", 1, 0), Pick("c", 1, 1)}});
  program.selector.SetSpent(99);
  EXPECT_THAT(program.Chosen({{"a"}}), ElementsAre(0));
  program.selector.SetSpent(100);
  EXPECT_THAT(program.Chosen({{"a"}, {"b"}, {"c"}}), IsEmpty());
  EXPECT_THAT(program.selector.ExplainOmissions().value().message,
              testing::AllOf(HasSubstr("launches of: b."), HasSubstr("chose of 1 of")));
}

TEST_F(LaunchSelection, SaysWhyItChoseNothing) {
  const auto reason = [](const CounterOptions& options, const std::vector<Call>& calls) {
    Program program(options);
    program.Chosen(calls);
    const std::optional<Notice> notice = program.selector.ExplainEmptySelection();
    return notice ? notice->message : "";
  };
  const std::vector<Call> calls = {{"_Z4gemmPf"}, {"relu"}};
  EXPECT_EQ(reason({}, calls), "");
  EXPECT_THAT(reason({}, {}), HasSubstr("launched no kernel"));
  EXPECT_THAT(reason({.launch_skip = 2}, calls), HasSubstr("only 2 matched"));
  EXPECT_THAT(reason({.kernel_filter = "gem"}, calls), HasSubstr("launched: gemm, relu. Give -k"));
  EXPECT_THAT(reason({.devices = {1}}, calls), HasSubstr("none of the 2 launches"));
  EXPECT_THAT(reason({.nvtx_includes = {"s/"}}, calls), HasSubstr("inside --nvtx-include s/"));
}

TEST_F(LaunchSelection, ReadsAKernelIdWhoseNameHasColons) {
  const KernelId id = KernelId::Parse("1::regex:at::native:3");
  EXPECT_THAT(id, testing::FieldsAre(1, std::nullopt, "regex:at::native", testing::_));
  const KernelFilter invocation(id.invocation, NameBase::kMangled);
  EXPECT_TRUE(invocation.Matches("3"));
  EXPECT_FALSE(invocation.Matches("13"));
  for (const char* text :
       {"", "gemm", "::gemm", "x:::", ":-1::", "::gemm:0", "::regex:(:1", ":::("}) {
    EXPECT_THROW(KernelId::Parse(text), Failure) << text;
  }
}

TEST_F(LaunchSelection, HandsAPickToTheAgentUnchanged) {
  const PickedLaunch pick{{UINT64_MAX, {1, 2, UINT32_MAX}, {4, 5, 6}, 7}, 8};
  EXPECT_THAT(PickedLaunch::Parse(pick.Text()), testing::FieldsAre(pick.key, 8));
  EXPECT_THROW(PickedLaunch::Parse("1,2,3"), Failure);
}

using Names = std::vector<std::string>;

bool IsInside(const std::string& pattern, const Names& pushed, const Names& started = {}) {
  OpenRanges open;
  for (const std::string& name : pushed) open.pushed.push_back({name, ""});
  for (const std::string& name : started) open.started.push_back({name, ""});
  return RangePattern(pattern).Matches(open);
}

// Whether `parts` account for all of `stack`.
bool NaiveMatches(std::span<const std::string> parts, std::span<const std::string> stack) {
  if (parts.empty()) return stack.empty();
  if (parts[0] == "*") {
    return NaiveMatches(parts.subspan(1), stack) ||
           (!stack.empty() && NaiveMatches(parts, stack.subspan(1)));
  }
  return !stack.empty() && (parts[0] == "+" || parts[0] == stack[0]) &&
         NaiveMatches(parts.subspan(1), stack.subspan(1));
}

TEST_F(LaunchSelection, MatchesRandomStacksOfRangesAsTheNaiveWayDoes) {
  for (int run = 0; run < 4000; ++run) {
    const bool is_regex = run % 4 == 0;
    const std::string indexed = is_regex ? "c" : "layer[2]";
    Names parts(1 + Below(3));
    for (std::string& part : parts) part = OneOf({"a", "b", indexed, "*", "+"});
    Names stack(Below(5));
    for (std::string& name : stack) name = OneOf({"a", "b", indexed});
    const bool at_bottom = Below(2) == 0;
    const bool at_top = Below(2) == 0;
    std::string text = (at_bottom ? "[" : "") + Join(parts, "/");
    // To an expression, [a] is a class of characters.
    if (parts.size() == 1 && (at_bottom == at_top) && (is_regex || !at_top)) text += "/";
    text = (is_regex ? "regex:" : "") + text + (at_top ? "]" : "");
    if (!at_bottom) parts.insert(parts.begin(), "*");
    if (!at_top) parts.emplace_back("*");
    ASSERT_EQ(IsInside(text, stack), NaiveMatches(parts, stack))
        << text << " in " << Join(stack, " ");
  }
}

TEST_F(LaunchSelection, TellsTheSignsOfAPatternFromThoseOfAName) {
  EXPECT_TRUE(IsInside("a,b", {"b"}, {"a"}));
  EXPECT_FALSE(IsInside("a,b", {"b"}));
  EXPECT_FALSE(IsInside("a/", {}, {"a"}));
  EXPECT_TRUE(IsInside("[a]/[b]", {"outer", "[a]", "[b]"}));
  EXPECT_TRUE(IsInside(R"(\[a\/b\,c\@d\])", {}, {"[a/b,c@d]"}));
  EXPECT_FALSE(IsInside(R"(\*/)", {"a"}));
  EXPECT_TRUE(IsInside("regex:[ab]", {"outer", "b"}));
  EXPECT_FALSE(IsInside("regex:a|b", {"ab"}));
  for (const char* text : {"", "/", "[]", "d@", "regex:(/"}) {
    EXPECT_THROW(RangePattern{text}, Failure) << text;
  }
}

TEST_F(LaunchSelection, SeesOnlyTheRangesOfOneDomain) {
  const OpenRanges open{.pushed = {{"a", "d"}, {"x", ""}, {"b", "d"}}};
  EXPECT_TRUE(RangePattern("d@[a/b]").Matches(open));
  EXPECT_TRUE(RangePattern("[x]").Matches(open));
  EXPECT_FALSE(RangePattern("a/").Matches(open));
  EXPECT_TRUE(RangePattern("regex:.*@a/x/b").Matches(open));
}

}  // namespace
}  // namespace klt::agent

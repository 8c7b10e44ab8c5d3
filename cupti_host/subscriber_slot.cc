#include "cupti_host/subscriber_slot.h"

#include <array>

#include "cupti_host/cupti_search.h"

namespace klt {
namespace {

constexpr uint32_t kFirstVersionThatNamesHolders = 130000;

// CUPTI knows the name of a holder only if that gave one, which the frameworks do not.
std::string WhoMayHoldIt(const std::string& named_by_cupti) {
  return (named_by_cupti.empty() ? "" : " CUPTI names the holder '" + named_by_cupti + "'.") +
         SentenceOnLoadedProfilers();
}

}  // namespace

CUpti_SubscriberHandle TakeSubscriberSlot(const CuptiLibrary& cupti, CUpti_CallbackFunc callback) {
  std::array<char, CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN + 1> holder{};
  auto params = KLT_CUPTI_PARAMS(CUpti_SubscriberParams);
  params.subscriberName = "Kernelight";
  params.oldSubscriberName = holder.data();
  params.oldSubscriberSize = holder.size() - 1;
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult result =
      cupti.version() >= kFirstVersionThatNamesHolders && cupti.Subscribe_v2.exists()
          ? cupti.Subscribe_v2.Try(&subscriber, callback, nullptr, &params)
          : cupti.Subscribe.Try(&subscriber, callback, nullptr);
  if (result == CUPTI_SUCCESS) return subscriber;
  const Failure failure = cupti.Explain(result, "cuptiSubscribe", CuptiFeature::kTracing);
  const bool is_taken = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  throw Failure(failure.code(), failure.what() + (is_taken ? WhoMayHoldIt(holder.data()) : ""));
}

}  // namespace klt

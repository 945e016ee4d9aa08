// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "performance_agent.h"

#include <algorithm>

namespace sluice_switch
{

namespace
{

constexpr unsigned all_ports = 255;
constexpr uint16_t can_select_all_ports = 1 << 8, has_extended_traffic_counters = 1 << 10;

struct Column {
    uint64_t Counters::*counter;
    MAD_FIELDS field;
    // The bit of CounterSelect by which a Set clears it.
    unsigned selector;
    // Where it sticks.
    uint64_t limit;
};

constexpr Column basic_columns[] = {
    {&Counters::link_downs, IB_PC_LINK_DOWNED_F, 2, UINT8_MAX},
    {&Counters::receive_errors, IB_PC_ERR_RCV_F, 3, UINT16_MAX},
    {&Counters::relay_errors, IB_PC_ERR_SWITCH_REL_F, 5, UINT16_MAX},
    {&Counters::discards, IB_PC_XMT_DISCARDS_F, 6, UINT16_MAX},
    {&Counters::refused_outbound, IB_PC_ERR_XMTCONSTR_F, 7, UINT8_MAX},
    {&Counters::refused_inbound, IB_PC_ERR_RCVCONSTR_F, 8, UINT8_MAX},
    {&Counters::dropped_smps, IB_PC_VL15_DROPPED_F, 11, UINT16_MAX},
    {&Counters::sent_words, IB_PC_XMT_BYTES_F, 12, UINT32_MAX},
    {&Counters::received_words, IB_PC_RCV_BYTES_F, 13, UINT32_MAX},
    {&Counters::sent_packets, IB_PC_XMT_PKTS_F, 14, UINT32_MAX},
    {&Counters::received_packets, IB_PC_RCV_PKTS_F, 15, UINT32_MAX},
};

constexpr Column extended_columns[] = {
    {&Counters::sent_words, IB_PC_EXT_XMT_BYTES_F, 0, UINT64_MAX},
    {&Counters::received_words, IB_PC_EXT_RCV_BYTES_F, 1, UINT64_MAX},
    {&Counters::sent_packets, IB_PC_EXT_XMT_PKTS_F, 2, UINT64_MAX},
    {&Counters::received_packets, IB_PC_EXT_RCV_PKTS_F, 3, UINT64_MAX},
};

// Both attributes start with the same two fields.
uint16_t read_counters(Switch &self, const Mad &mad, std::span<const Column> columns,
                       Attribute &answer)
{
    const unsigned number = mad.attribute().get(IB_PC_PORT_SELECT_F);
    const unsigned selected = mad.attribute().get(IB_PC_COUNTER_SELECT_F);
    std::span<Port> ports = self.ports;

    if ((number >= ports.size() && number != all_ports) || mad.get(IB_MAD_ATTRMOD_F))
        return IB_MAD_STS_INV_ATTR_VALUE;

    ports = number == all_ports ? ports.subspan(1) : ports.subspan(number, 1);
    answer.set(IB_PC_PORT_SELECT_F, number);
    answer.set(IB_PC_COUNTER_SELECT_F, selected);
    for (const Column &column : columns) {
        const bool clear = mad.is_set() && (selected >> column.selector & 1);
        uint64_t sum = 0;

        for (Port &port : ports) {
            if (clear)
                port.counters.*column.counter = 0;
            sum += port.counters.*column.counter;
        }
        if (column.limit == UINT64_MAX)
            answer.set64(column.field, sum);
        else
            answer.set(column.field, std::min(sum, column.limit));
    }
    return 0;
}

uint16_t serve(Switch &self, const Mad &mad, Attribute &answer)
{
    const unsigned attribute = mad.get(IB_MAD_ATTRID_F);

    if (mad.get(IB_MAD_MGMTCLASS_F) != IB_PERFORMANCE_CLASS || !mad.has_known_version())
        return IB_MAD_STS_BAD_BASE_VER_OR_CLASS;
    if (attribute == IB_GSI_PORT_COUNTERS)
        return read_counters(self, mad, basic_columns, answer);
    if (attribute == IB_GSI_PORT_COUNTERS_EXT)
        return read_counters(self, mad, extended_columns, answer);
    if (attribute != CLASS_PORT_INFO || mad.is_set())
        return IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;

    answer.set(IB_CPI_BASEVER_F, 1);
    answer.set(IB_CPI_CLASSVER_F, 1);
    answer.set(IB_CPI_CAPMASK_F, can_select_all_ports | has_extended_traffic_counters);
    answer.set(IB_CPI_RESP_TIME_VALUE_F, response_time);
    return 0;
}

} // namespace

void answer_general_mad(Switch &self, Mad &mad)
{
    Attribute answer;

    mad.turn_into_answer(serve(self, mad, answer));
    std::fill(mad.bytes.begin() + IB_PC_DATA_OFFS, mad.bytes.end(), 0);
    mad.set_attribute(answer);
}

} // namespace sluice_switch
